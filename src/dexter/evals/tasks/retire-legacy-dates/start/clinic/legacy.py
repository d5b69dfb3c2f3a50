"""Days as numbers of the form YYYYMMDD."""

import datetime


def parts(day):
    return day // 10000, day // 100 % 100, day % 100


def serial(day):
    year, month, number = parts(day)
    return datetime.date(year, month, 1).toordinal() + number - 1


def add(day, days):
    return int(datetime.date.fromordinal(serial(day) + days).strftime("%Y%m%d"))


def make(year, month, number):
    years, month = divmod(month - 1, 12)
    return add((year + years) * 10000 + (month + 1) * 100 + 1, number - 1)


def span(first, last):
    return serial(last) - serial(first) + 1


def weekday(day):
    return serial(day) % 7


def week(day):
    first = make(parts(day)[0], 1, 1)
    return (span(first, day) - 1 + weekday(first)) // 7 + 1


def parse(text):
    try:
        number, month, year = map(int, text.split("/"))
    except ValueError:
        return 0
    if year < 100:
        year += 1900 if year >= 50 else 2000
    day = year * 10000 + month * 100 + number
    return day if make(year, month, number) == day else 0
