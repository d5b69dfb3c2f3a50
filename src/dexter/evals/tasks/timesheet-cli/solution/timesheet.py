import argparse
import re
import sys
from collections import Counter
from datetime import date
from decimal import Decimal
from pathlib import Path

DAY_MINUTES = 1440
TIME = r"([01]\d|2[0-3]):([0-5]\d)"


def read(text):
    """The rates, the project of each minute since the year 1, and the mistakes."""
    rates, worked, mistakes, day = {}, {}, [], None
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        try:
            if rate := re.fullmatch(r"rate\s+(\S+)\s+(\d+(\.\d\d?)?)", line):
                rates[rate[1]] = int(Decimal(rate[2]) * 100)
            elif entry := re.match(rf"{TIME}-{TIME}\s+(\S+)", line):
                start, end = (int(entry[n]) * 60 + int(entry[n + 1]) for n in (1, 3))
                if day is None or start == end:
                    raise ValueError("the entry has no date or no length")
                first = day * DAY_MINUTES + start
                minutes = range(first, first + (end - start) % DAY_MINUTES)
                if any(minute in worked for minute in minutes):
                    raise ValueError("the entry overlaps another")
                worked.update(dict.fromkeys(minutes, entry[5]))
            elif line:
                day = date.fromisoformat(line).toordinal()
        except ValueError as error:
            mistakes.append(f"line {number}: {error}")
    return rates, worked, mistakes


def duration(minutes):
    return f"{minutes // 60}:{minutes % 60:02}"


def money(cents):
    return f"{cents // 100}.{cents % 100:02}"


def report(command, minutes, rates):
    """`minutes` has a (day, project) pair for each minute of work."""
    if command == "days":
        for day, count in sorted(Counter(day for day, _ in minutes).items()):
            print(day, duration(count))
    elif command == "projects":
        for project, count in Counter(sorted(project for _, project in minutes)).most_common():
            print(project, duration(count))
        print("total", duration(len(minutes)))
    else:
        billed, total = Counter(), 0
        for (_, project), count in Counter(minutes).items():
            billed[project] += count + -count % 15
        for project in sorted(billed.keys() & rates.keys()):
            cents = (billed[project] * rates[project] + 30) // 60
            total += cents
            print(project, duration(billed[project]), money(cents))
        print("total", money(total))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("command", choices=["projects", "days", "invoice"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--from", dest="first", type=date.fromisoformat, default=date.min)
    parser.add_argument("--to", dest="last", type=date.fromisoformat, default=date.max)
    args = parser.parse_args()
    rates, worked, mistakes = read(args.file.read_text())
    if mistakes:
        sys.exit("\n".join(mistakes))
    minutes = [(date.fromordinal(n // DAY_MINUTES), project) for n, project in worked.items()]
    report(args.command, [pair for pair in minutes if args.first <= pair[0] <= args.last], rates)


if __name__ == "__main__":
    main()
