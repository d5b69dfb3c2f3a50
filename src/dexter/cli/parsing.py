"""Argument parsing that reports errors our way, and the kinds of value that flags take."""

import argparse
from typing import NoReturn

from dexter.system.amounts import count as count
from dexter.system.amounts import dollars as dollars
from dexter.system.amounts import duration as duration
from dexter.system.errors import InputError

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


def command(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("a command cannot be empty")
    return text


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
