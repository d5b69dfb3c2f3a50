"""Amounts as people type them after a flag."""

import argparse
import re

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_FACTORS = {"": 1, "k": 1000, "m": 1_000_000}
_NUMBER = r"(\d+\.?\d*|\.\d+)"


def duration(text: str) -> float:
    """Seconds, from `90`, `45s`, `10m` or `1h30m`."""
    plain = text.lower().replace(" ", "")
    if not re.fullmatch(rf"{_NUMBER}|({_NUMBER}[smhd])+", plain):
        raise argparse.ArgumentTypeError(f"{text!r} is not a duration such as 90s, 10m or 1h30m")
    return sum(float(n) * _SECONDS[unit] for n, unit in re.findall(rf"{_NUMBER}([smhd]?)", plain))


def count(text: str) -> int:
    """From `5000`, `5,000`, `200k` or `1.5m`."""
    plain = re.sub(r"[,_](?=\d{3}(?!\d))", "", text.lower().strip())
    if not (found := re.fullmatch(r"(\d{1,15})|(\d{1,9}(?:\.\d+)?)([km])", plain)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a count such as 50, 200k or 1.5m")
    return int(found[1]) if found[1] else round(float(found[2]) * _FACTORS[found[3]])


def dollars(text: str) -> float:
    if not (found := re.fullmatch(rf"\$?{_NUMBER}", text.strip())):
        raise argparse.ArgumentTypeError(f"{text!r} is not an amount of dollars such as 5 or 0.25")
    return float(found[1])
