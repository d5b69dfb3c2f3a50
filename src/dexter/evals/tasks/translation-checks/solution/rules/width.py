import math
from unicodedata import combining, east_asian_width


def widest(text):
    return max(
        sum(2 if east_asian_width(c) in ("W", "F") else 1 for c in line if not combining(c))
        for line in text.split("\n")
    )


def ok(source, translated):
    return widest(translated) <= max(10, math.ceil(widest(source) * 1.5))
