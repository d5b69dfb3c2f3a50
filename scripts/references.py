"""The references of commands, settings and variables, as Markdown for `scripts/docs.py`."""

import argparse
import ast
import inspect
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import inspect as types

from dexter.cli import commands
from dexter.cli.parsing import Parser
from dexter.runtime.settings import Settings

READ_VARIABLES = {
    "DEXTER_AGENT_DIR": "[The agent folder](files.md), in place of `~/.dexter/agent`.",
    "DEXTER_SUPERVISOR_MODEL": "Overrides `modelRouting.supervisor`.",
    "DEXTER_EXECUTER_MODEL": "Overrides `modelRouting.executer`.",
    "DEXTER_BROWSER_CDP_URL": "A running [browser](browser.md) for the browser tools to use.",
}
GIVEN_VARIABLES = {
    "DEXTER_PARENT": "An agent's commands: where a `dexter` in them hands its tasks.",
    "DEXTER_EVENT": "`keepalive.notify`: `done`, `blocked` or `capped`.",
    "DEXTER_ITEM": "`keepalive.notify`: the item's id or title, or nothing at a cap.",
    "DEXTER_MESSAGE": "`keepalive.notify`: one sentence on what happened.",
    "DEXTER_REPOSITORY": "`keepalive.notify`: the checkout's path.",
}
"""A test compares these two with the names in the source."""
_LIKE = {
    "keepalive": ("build",),
    "keepalive install": ("build", "keepalive"),
    "vortex": ("build",),
}
"""The commands, besides `dexter`, at which the flags that a command shares with them are shown."""
_NOT_SETTINGS = ("project_packages",)
_PLAIN_TYPES = {
    types.StrType: "string",
    types.IntType: "integer",
    types.FloatType: "number",
    types.BoolType: "boolean",
    types.StructType: "object",
}


def command_line() -> str:
    parsers = commands.parsers()
    rows = (
        (f"[`dexter {name}`](#dexter-{name})", does)
        for name, does in commands.subcommands("").items()
    )
    sections = (_command(parser, parsers) for parser in parsers.values())
    return "\n".join([_table(("Command", "Does"), rows), *sections])


def _command(parser: Parser, parsers: dict[str, Parser]) -> str:
    own, also = _flags(parser), []
    for other in ("", *_LIKE.get(parser.prog.removeprefix("dexter "), ())):
        usual = {} if parsers[other] is parser else _flags(parsers[other])
        if shared := [spelling for spelling, help in own.items() if usual.get(spelling) == help]:
            own = {spelling: help for spelling, help in own.items() if spelling not in shared}
            names = ", ".join(f"`{re.findall(r'--[a-z-]+', spelling)[0]}`" for spelling in shared)
            prog = parsers[other].prog
            also.append(f"As for [`{prog}`](#{prog.replace(' ', '-')}): {names}.\n")
    rows = [(f"`{spelling}`", help) for spelling, help in own.items()]
    usage = "\n".join(line.strip() for line in str(parser.usage).splitlines())
    parts = [
        f"{'#' * max(2, len(parser.prog.split()))} `{parser.prog}`\n",
        _fenced("text", usage),
        *map(_paragraph, f"{parser.about}\n\n{parser.notes or ''}".strip().split("\n\n")),
        _table(("Flag", "Meaning"), rows) if rows else "",
        *also,
        _fenced("sh", "\n".join(parser.examples)) if parser.examples else "",
    ]
    return "\n".join(filter(None, parts))


def _flags(parser: Parser) -> dict[str, str]:
    flags = {}
    for action in parser._actions:
        if action.option_strings and action.dest != "help" and action.help != argparse.SUPPRESS:
            value = action.metavar or "|".join(action.choices or ())
            value = f"[{value}]" if action.nargs == "?" else value
            flags[f"{', '.join(action.option_strings)} {value}".strip()] = action.help or ""
    return flags


def _paragraph(text: str) -> str:
    """One that is indented is laid out in columns."""
    return _fenced("text", text) if re.search(r"^ ", text, re.MULTILINE) else f"{text}\n"


def _fenced(language: str, text: str) -> str:
    return f"```{language}\n{text}\n```\n"


def settings() -> str:
    rows = (
        (f"`{name}`", kind, default and f"`{default}`", meaning)
        for name, kind, default, meaning in setting_rows()
    )
    return _table(("Field", "Type", "Default", "Meaning"), rows)


def setting_rows(shape: type = Settings, prefix: str = "") -> Iterator[tuple[str, str, str, str]]:
    """The name, type, default and meaning of each. A field with no docstring is an error."""
    meanings = _field_docstrings(shape)
    described = types.type_info(shape)
    assert isinstance(described, types.StructType)
    for field in described.fields:
        if field.name in _NOT_SETTINGS:
            continue
        name, nested = prefix + field.encode_name, _struct_in(field.type)
        if field.name not in meanings:
            raise ValueError(f"The setting {name} has no docstring; add one below its field.")
        closed = " †" if nested and nested.forbid_unknown_fields else ""
        yield name, _in_words(field.type) + closed, _default(field.default), meanings[field.name]
        if nested:
            yield from setting_rows(
                nested.cls, f"{name}." if nested is field.type else f"{name}[]."
            )


def _field_docstrings(shape: type) -> dict[str, str]:
    found = {}
    for owner in reversed(shape.__mro__[: shape.__mro__.index(msgspec.Struct)]):
        (definition,) = ast.parse(inspect.getsource(owner)).body
        assert isinstance(definition, ast.ClassDef)
        for pair in itertools.pairwise(definition.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = " ".join(text.split())
                case _:
                    pass
    return found


def _struct_in(kind: types.Type) -> types.StructType | None:
    match kind:
        case types.VarTupleType(item_type=types.UnionType(types=members)):
            return next(filter(None, map(_struct_in, members)), None)
        case _:
            return kind if isinstance(kind, types.StructType) else None


def _in_words(kind: types.Type) -> str:
    match kind:
        case types.UnionType(types=members):
            return " or ".join(_in_words(m) for m in members if not isinstance(m, types.NoneType))
        case types.LiteralType(values=values):
            return ", ".join(f"`{value}`" for value in values)
        case types.VarTupleType(item_type=item):
            return f"list of {_in_words(item)}"
        case types.DictType(key_type=key, value_type=value):
            return f"object from {_in_words(key)} to {_in_words(value)}"
        case _:
            return _PLAIN_TYPES[type(kind)]


def _default(value: Any) -> str:
    if value in (None, "", (), msgspec.NODEFAULT) or isinstance(value, msgspec.Struct):
        return ""
    return json.dumps(value)


def variables() -> str:
    def rows(meanings: dict[str, str]) -> Iterator[tuple[str, str]]:
        return ((f"`{name}`", meaning) for name, meaning in meanings.items())

    read = _table(("You may set", "Meaning"), rows(READ_VARIABLES))
    return f"{read}\n{_table(('Dexter sets', 'For'), rows(GIVEN_VARIABLES))}"


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"

    return line(headings) + "|---" * len(headings) + "|\n" + "".join(map(line, rows))
