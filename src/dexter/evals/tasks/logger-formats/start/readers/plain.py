from . import lines, reading


def read(text):
    rows = [line.split() for line in lines(text)]
    return [reading(station, int(minute), int(tenths)) for station, minute, tenths in rows]
