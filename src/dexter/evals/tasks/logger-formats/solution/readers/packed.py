import re

from . import lines, reading


def read(text):
    found = []
    for line in lines(text):
        station, digits = line.split(":")
        digits = digits.replace(" ", "")
        if not re.fullmatch(r"([0-9a-fA-F]{6})*", digits):
            raise ValueError(line)
        for minute, value in re.findall("(...)(...)", digits):
            if value != "800":
                found.append(reading(station, int(minute, 16), (int(value, 16) ^ 2048) - 2048))
    return found
