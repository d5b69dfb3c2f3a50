import re
from decimal import ROUND_HALF_UP, Decimal

from . import lines, reading


def one(line):
    pairs = [field.split("=", 1) for field in line.split(";")]
    fields = dict(pairs)
    at = re.fullmatch(r"(0?[1-9]|1[0-2]):([0-5]\d)([ap])m", fields.get("at", ""))
    value = re.fullmatch(r"([-+]?\d+(?:\.\d+)?)([CF])", fields.get("t", ""))
    if len(fields) < len(pairs) or not (at and value and fields.get("id")):
        raise ValueError(line)
    degrees = Decimal(value[1]) if value[2] == "C" else (Decimal(value[1]) - 32) * 5 / 9
    minute = int(at[1]) % 12 * 60 + int(at[2]) + (720 if at[3] == "p" else 0)
    return reading(fields["id"], minute, int((degrees * 10).to_integral_value(ROUND_HALF_UP)))


def read(text):
    return [one(line) for line in lines(text)]
