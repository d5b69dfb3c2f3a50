"""How every command reads its arguments, gives help and reports a mistake."""

import argparse
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal, NoReturn

from dexter.cli import commands
from dexter.system.amounts import count as count
from dexter.system.amounts import dollars as dollars
from dexter.system.amounts import duration as duration
from dexter.system.errors import InputError

_HELP_COLUMNS = 100
_LAST_PORT = 65_535
Amount = Literal["one", "at most one", "at least one", "any"]


class HelpWanted(Exception):
    """Ends a command, whose help is then printed."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self.parser = parser


class _Help(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *rest: object, **named: object) -> None:
        raise HelpWanted(parser)


class Parser(argparse.ArgumentParser):
    """Takes no abbreviations, since a later flag would change what one means."""

    def __init__(
        self,
        prog: str,
        usage: str,
        description: str,
        epilog: str | None = None,
        *,
        examples: Sequence[str] = (),
        own_help: bool = False,
    ) -> None:
        """With `own_help`, `--help` is an ordinary switch, which the command must look at."""
        self.about, self.examples, self.notes = description, examples, epilog
        self.subcommands = commands.subcommands(prog.partition(" ")[2])
        width = max(map(len, self.subcommands), default=0)
        rows = [f"{word:{width}}  {does}" for word, does in self.subcommands.items()]
        above = _paragraphs(description, _section("commands", rows))
        below = _paragraphs(_section("examples", examples), epilog)
        super().__init__(prog, usage, above, below, add_help=False, allow_abbrev=False)
        self.color = False  # Python 3.14 would decide by `sys.stdout`, which here is stderr
        self.formatter_class = lambda prog: argparse.RawDescriptionHelpFormatter(
            prog, max_help_position=36, width=_HELP_COLUMNS
        )
        self._words: tuple[Amount, str] | None = None
        self._advice, self.takes_files = "", False
        self.word_choices: tuple[str, ...] = ()
        if own_help:
            self.add_argument("-h", "--help", action="store_true", help="show this help")
        else:
            self.add_argument("-h", "--help", action=_Help, nargs=0, help="show this help")

    def takes(
        self,
        amount: Amount,
        noun: str,
        *,
        files: bool = False,
        choices: Iterable[str] = (),
        advice: str = "",
    ) -> None:
        """Declares the arguments that are not flags. `files` and `choices` are for completion.
        `advice` replaces the error for an argument too many, where that may be a key."""
        self._words, self._advice = (amount, noun), advice
        self.word_choices, self.takes_files = tuple(choices), files
        self.add_argument("words", nargs="*", help=argparse.SUPPRESS)

    def read(self, arguments: list[str], strict: bool = True) -> argparse.Namespace:
        """`words` are the arguments that are not flags, and `literal` those that follow `--`.
        After `takes`, `given` holds both, and `word` the first of them or None."""
        end = arguments.index("--") if "--" in arguments else len(arguments)
        args, unknown = self.parse_known_intermixed_args(arguments[:end])
        args.literal = arguments[end + 1 :]
        if "words" not in args:
            args.words, unknown = [], unknown + args.literal
        args.given = [*args.words, *args.literal]
        args.word = next(iter(args.given), None)
        if strict and unknown:
            self.error(self._unexpected(unknown))
        if strict and self._words:
            self._check_amount(len(args.given), *self._words)
        return args

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[:1].upper()}{message[1:]}; see `{self.prog} --help`.")

    def _unexpected(self, unknown: list[str]) -> str:
        """Quotes nothing but the name of a flag, since any other word may be a key."""
        name = self.prog.split()[-1]
        if self._advice:
            return self._advice
        if name != "dexter" and (late := [word for word in unknown if word in self.subcommands]):
            return f"`{late[0]}` must come right after `{name}`"
        if unknown[0].startswith("-"):
            import difflib

            flag = unknown[0].partition("=")[0]
            near = difflib.get_close_matches(flag, self._option_string_actions, 1, commands.NEAR)
            return f"unknown flag {flag}" + (f" (the nearest is {near[0]})" if near else "")
        if self.subcommands:
            return f"the subcommand is not {either(self.subcommands)}"
        return f"{name} takes no arguments, only options"

    def _check_amount(self, given: int, amount: Amount, noun: str) -> None:
        many = given > 1 and amount in ("one", "at most one")
        if many or (not given and amount in ("one", "at least one")):
            said = f"one {noun}" if many else f"{amount} {noun}"
            self.error((many and self._advice) or f"{self.prog.split()[-1]} takes {said}")


def subparser(
    name: str, arguments: str, *examples: str, more: str = "", epilog: str | None = None
) -> Parser:
    """For a row of the table of commands, which describes it. Each example follows its name."""
    prog, does = f"dexter {name}", commands.COMMANDS[name]
    about = _paragraphs(f"{does[0].upper()}{does[1:]}.", more)
    lines = [f"{prog} {example}".rstrip() for example in examples or [""]]
    return Parser(prog, f"{prog} {arguments}".rstrip(), about, epilog, examples=lines)


def read_subcommand(
    build_parser: Callable[[str], Parser], arguments: list[str], *, required: bool = False
) -> tuple[str, argparse.Namespace]:
    """The subcommand, or "" for none, and what its parser has read."""
    parent = build_parser("")
    if arguments and arguments[0] in parent.subcommands:
        return arguments[0], build_parser(arguments[0]).read(arguments[1:])
    args = parent.read(arguments)
    if required:
        parent.error(f"say {either(parent.subcommands)}")
    return "", args


def either(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} or {last}" if others else last


def file_of(word: str, content: str) -> Path:
    """For an argument that names a file, where people are apt to write the content itself."""
    path = Path(os.path.expanduser(word))
    if " " in word and not os.path.lexists(path):
        raise InputError(f"There is no file {word!r}; write {content} in a file, and name that.")
    return path


def command(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("a command cannot be empty")
    return text


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def positive(text: str) -> int:
    if not (number := count(text)):
        raise argparse.ArgumentTypeError("it must be at least 1")
    return number


def port(text: str) -> int:
    """0 stands for any free one."""
    if not (text.isascii() and text.isdigit() and len(text) < 6 and int(text) <= _LAST_PORT):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port, a number up to {_LAST_PORT}")
    return int(text)


def _section(title: str, lines: Sequence[str]) -> str:
    return "\n  ".join([f"{title}:", *lines]) if lines else ""


def _paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))
