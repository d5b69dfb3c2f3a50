import re

from . import lines, reading


def read(text):
    found, station = [], None
    for line in lines(text):
        station = line[:8].rstrip() or station
        row = re.fullmatch(r"(\d\d)([0-5]\d)([ \d]{3}\d)(-?) *", line[8:])
        if not (row and station):
            raise ValueError(line)
        if row[3] != "9999":
            tenths = -int(row[3]) if row[4] else int(row[3])
            found.append(reading(station, int(row[1]) * 60 + int(row[2]), tenths))
    return found
