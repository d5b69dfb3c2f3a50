import re
from itertools import count


def placeholders(text):
    positions = count(1)
    found = re.findall(r"%%|%(?:(\d+)\$)?([sdf])", text)
    return {(int(position or next(positions)), letter) for position, letter in found if letter}


def ok(source, translated):
    return placeholders(source) == placeholders(translated)
