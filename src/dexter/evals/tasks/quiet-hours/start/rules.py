from collections import namedtuple
from datetime import time

DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
Rule = namedtuple("Rule", "days start end")


def parse(text):
    names, hours = text.split()
    days = set()
    for part in names.split(","):
        first, _, last = part.partition("-")
        start = DAYS.index(first)
        length = (DAYS.index(last or first) - start) % 7 + 1
        days.update((start + n) % 7 for n in range(length))
    return Rule(days, *map(time.fromisoformat, hours.split("-")))
