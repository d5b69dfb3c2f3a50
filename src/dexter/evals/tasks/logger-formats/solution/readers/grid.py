import csv
import re

from . import lines, reading


def read(text):
    rows = list(csv.reader(lines(text)))
    found, latest = [], {}
    for row in rows[1:]:
        time = re.fullmatch(r"(\d\d):([0-5]\d)", row[0])
        if not time or len(row) != len(rows[0]):
            raise ValueError(row)
        for column, cell in enumerate(row[1:], 1):
            if not cell:
                continue
            if re.fullmatch(r"[-+]?\d+(\.\d)?", cell):
                latest[column] = round(float(cell) * 10)
            elif cell != "=" or column not in latest:
                raise ValueError(cell)
            found.append(reading(rows[0][column], int(time[1]) * 60 + int(time[2]), latest[column]))
    return found
