import re

from . import lines, reading


def read(text):
    found = []
    for line in lines(text):
        frame = re.fullmatch(r"\$(.*)\*([0-9a-fA-F]{2})", line)
        if not frame:
            raise ValueError(line)
        kind, *fields = frame[1].split(",")
        if kind == "TMP" and sum(frame[1].encode()) % 256 == int(frame[2], 16):
            station, time, tenths = fields
            if not re.fullmatch(r"\d\d[0-5]\d", time):
                raise ValueError(line)
            found.append(reading(station, int(time[:2]) * 60 + int(time[2:]), int(tenths)))
    return found
