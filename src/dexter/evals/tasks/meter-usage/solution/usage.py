import csv
import sys
from itertools import groupby

DIAL_SIZE = 100_000


def usage(lines):
    """Map each meter to the units used from its first day's reading to its last.

    Rows come in any order. A dial goes back to 0 after 99999, at most once between two readings.
    If a meter has several rows for one day, the last of them in the file corrects the others.
    """
    totals = {}
    table = sorted(csv.DictReader(lines), key=lambda row: row["meter"])
    for meter, rows in groupby(table, key=lambda row: row["meter"]):
        by_day = {int(row["day"]): int(row["dial"]) for row in rows}
        dials = [by_day[day] for day in sorted(by_day)]
        totals[meter] = sum((dials[n] - dials[n - 1]) % DIAL_SIZE for n in range(1, len(dials)))
    return totals


if __name__ == "__main__":
    with open(sys.argv[1], newline="") as file:
        for meter, units in sorted(usage(file).items()):
            print(meter, units)
