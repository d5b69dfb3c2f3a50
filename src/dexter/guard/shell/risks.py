"""Judges a program's arguments by the rows of `risk_tables.py`."""

import re

from dexter.guard.shell import risk_tables as tables
from dexter.guard.shell.call import Call
from dexter.guard.shell.marks import UNKNOWN, joined
from dexter.guard.shell.options import Options

MAX_MATCHED_CHARS = 400
"""Of a command's operands. Its subcommand comes early."""
_Rows = dict[str, list[tuple[str, str]]]


def _by_program(table: _Rows) -> _Rows:
    """Each program's patterns, with their risks."""
    found: _Rows = {}
    for risk, rows in table.items():
        for programs, pattern in rows:
            for program in programs.split():
                found.setdefault(program, []).append((pattern, risk))
    return found


_SUBCOMMANDS, _OPTIONS = _by_program(tables.BY_SUBCOMMAND), _by_program(tables.BY_OPTION)
_ALWAYS = {name: risk for risk, names in tables.ALWAYS.items() for name in names.split()}


def judge(call: Call) -> None:
    name = call.name.partition(".")[0] if call.name.startswith("mkfs.") else call.name
    values = call.values
    if call.risk or values in (["--help"], ["--version"]):
        return
    if name in _ALWAYS:
        call.risk = _ALWAYS[name]
        call.stem = 0
    elif name in tables.DATABASES:
        _database(call)
    elif name in _SUBCOMMANDS or name in tables.REMOTE:
        _subcommand(call, name)
    for pattern, risk in _OPTIONS.get(name, ()):
        if not call.risk and re.search(pattern, " ".join(values)):
            call.risk, call.stem = risk, 0
    # A rule for a harmless form must not cover the others.
    if not call.risk and (
        name in _OPTIONS or name in tables.REMOTE or (name in _SUBCOMMANDS and call.stem == 1)
    ):
        call.stem = 0


def _subcommand(call: Call, name: str) -> None:
    options = Options(call.args, tables.VALUED)
    operands = [word.value for word in options.operands if not word.value.startswith("+")]
    line = " ".join(operands)[:MAX_MATCHED_CHARS] + " "
    rehearsal = any(re.fullmatch(r"--dry-?run(=client|=server|=true)?", v) for v in call.values)
    if rehearsal or "--help" in call.values or not operands:
        return
    depth = 2 if name in tables.REMOTE or operands[0] in tables.GROUPS else 1
    call.stem = depth + 1 if call.values[:depth] == operands[:depth] else 0
    if operands[0].startswith(UNKNOWN):
        call.cannot_tell()
    for pattern, risk in _SUBCOMMANDS.get(name, ()):
        if found := re.match(f"(?:{pattern}) ", line):
            named = found[0].split()
            call.risk = risk
            call.stem = len(named) + 1 if call.values[: len(named)] == named else 0
            return
    if name in tables.REMOTE and not re.match(f"(?:{tables.REMOTE[name]}) ", line):
        call.risk, call.stem = tables.CHANGES_REMOTE, 0


def _database(call: Call) -> None:
    text = joined(call.args + (call.stdin or [])).value
    options, call.stem = Options(call.args, "-c -e -f --file"), 0
    shown = call.stdin or options.has("-c -e --command --execute --eval -l --list -V")
    unseen = options.has("-f --file") or not (shown or call.name == "redis-cli")
    if unseen or re.search(tables.CHANGING_STATEMENT, text):
        call.risk = tables.CHANGES_DATABASE
