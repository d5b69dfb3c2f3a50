"""Argument parsing that reports errors our way, and the kinds of value that flags take."""

import argparse
import re
from typing import NoReturn

from dexter.system.errors import InputError

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_FACTORS = {"": 1, "k": 1000, "m": 1_000_000}
_NUMBER = r"(\d+\.?\d*|\.\d+)"
_HELP_COLUMNS = 100


class Parser(argparse.ArgumentParser):
    """Takes no abbreviations, since a later flag would change what one means."""

    def __init__(self, prog: str, usage: str, description: str, epilog: str | None = None) -> None:
        super().__init__(prog, usage, description, epilog, add_help=False, allow_abbrev=False)
        self.formatter_class = lambda prog: argparse.RawDescriptionHelpFormatter(
            prog, max_help_position=36, width=_HELP_COLUMNS
        )
        self.add_argument("-h", "--help", action="store_true", help="show this help")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[:1].upper()}{message[1:]}; see `{self.prog} --help`.")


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


def command(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("a command cannot be empty")
    return text


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
