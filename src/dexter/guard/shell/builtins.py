"""The shell's own commands, and small programs whose output scripts use as paths."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from dexter.guard.effects import Writes
from dexter.guard.shell.call import Call
from dexter.guard.shell.marks import NAME, UNKNOWN, Word, joined, marked
from dexter.guard.shell.options import Options
from dexter.guard.shell.words import unescape

_LISTS_PROCESSES = frozenset(("pgrep", "pidof", "ps", "lsof", "fuser", "ss", "netstat"))
# What these print for `eval` only sets up the shell for a toolchain.
_SETS_UP_SHELL = (
    r"\$\(((py|rb|nod|go)env init|(conda|mamba|micromamba) shell\S*|(fnm|opam|poetry) env"
    r"|brew shellenv|mise (activate|env)|direnv (hook|export)|ssh-agent)( [\w.=-]+)*\)"
)


def _cd(call: Call) -> None:
    scope, operands = call.scope, Options(call.args).operands
    target = operands[0] if operands else Word("~", scope.value("HOME"))
    before, call.changes, call.output = scope.folders, False, []
    if call.name == "popd":
        *rest, scope.folders = scope.pushed or (before,)
        scope.pushed = tuple(rest)
    elif target.value == "-":
        scope.folders = scope.previous
    elif call.name == "pushd" and (not operands or target.value.startswith("+")):
        scope.folders = (UNKNOWN,)
    else:
        scope.folders = call.folders(target)
        made, isdir = call.findings.effects, call.findings.machine.isdir
        if not all(marked(f) or isdir(f) or Writes(Path(f)) in made for f in scope.folders):
            scope.if_cd_failed += before
    if call.name == "pushd":
        scope.pushed += (before,)
    scope.previous = before


def _read(call: Call) -> None:
    call.changes = False
    options = Options(call.args, "-a -d -n -N -p -t -u")
    names = options.operands + options.values("-a")
    lines = call.stdin or []
    for name in names or [Word.of("REPLY")]:
        call.scope.forget(name.value, call.findings)
        if call.name == "read" and len(names) == len(lines) == 1 and "\n" not in lines[0].value:
            call.scope.variables[name.value] = lines


def _set(call: Call) -> None:
    options = Options(call.args, "-o", leading=True)
    call.changes = options.has("-a -k") or bool({"allexport", "keyword"} & {*call.values})
    if call.name == "shift":
        rest = (call.scope.get("@") or [])[1:]
        call.scope.variables["@"] = [Word("$@", UNKNOWN)] * 9 if call.args else rest
    elif options.operands and not options.operands[0].value.startswith("+"):
        call.scope.variables["@"] = options.operands


def _unset(call: Call) -> None:
    call.changes = False
    for name in Options(call.args).operands:
        call.scope.assign(name.value, [Word.of("")], call.findings)


def _declare(call: Call) -> None:
    """Plain assignments have been read already. These are quoted ones, and references."""
    call.changes = bool(call.args)
    for word in call.args:
        if "=" in word.value:
            call.scope.forget(word.value.partition("=")[0], call.findings)


def _echo(call: Call) -> None:
    call.changes, args = False, call.args
    while args and re.fullmatch("-[neE]+", args[0].value):
        args = args[1:]
    line = joined(args)
    call.output = None if "\\" in line.value and args != call.args else [line]


def _printf(call: Call) -> None:
    call.changes = False
    options = Options(call.args, "-v", leading=True)
    for name in options.values("-v"):
        call.scope.forget(name.value, call.findings)
    form, *rest = options.operands or [Word.of("")]
    if form.value in (r"%s\n", r"%s\0") or (form.value == "%s" and len(rest) == 1):
        call.output = rest
    elif "%" not in form.value and form.text == form.value:
        call.output = [Word.of(unescape(form.value).rstrip("\n"))]
    elif re.fullmatch(r"[\w-]*%\d*d[\w.-]*", form.value):
        call.output = [Word.of(NAME)]


def _eval(call: Call) -> None:
    source = joined(call.args)
    if not re.fullmatch(_SETS_UP_SHELL, source.text):
        call.changes = False
        call.interprets(source, call.scope, call.stdin)


def _trap(call: Call) -> None:
    call.changes = False
    if len(operands := Options(call.args).operands) > 1 and operands[0].value != "-":
        call.interprets(operands[0], call.scope.copy())


def _alias(call: Call) -> None:
    for word in call.args:
        if "=" in word.value:
            call.interprets(word.after(word.value.index("=") + 1), call.scope.copy())


def _kill(call: Call) -> None:
    values, call.stem = call.values, 0
    if values[:1] in (["-0"], ["-l"]):
        call.changes = False
    elif "-1" in values[1:] or values[-1:] == ["-1"]:
        call.risk = "kills all of your processes"
    elif any(UNKNOWN in value for value in values) and call.findings.programs & _LISTS_PROCESSES:
        call.risk = "kills processes by name or port"


def _mktemp(call: Call) -> None:
    options = Options(call.args, "-p --suffix")
    temporary = Word("$TMPDIR", call.scope.value("TMPDIR", "/tmp") or "/tmp")
    here = options.operands and not options.has("-t --tmpdir")
    folder = (options.values("-p --tmpdir") or [Word.of(".") if here else temporary])[-1]
    template = options.operands[0].value if options.operands else "tmp."
    call.output = [Word("$(mktemp)", os.path.join(folder.value, template.rstrip("X") + NAME))]
    call.writes(*call.output)


def _path_tool(call: Call) -> None:
    call.changes = False
    options = Options(call.args)
    if call.name == "pwd":
        call.output = [Word("$PWD", call.scope.cwd)]
    elif options.operands and not options.has("-a -s --relative-to --relative-base"):
        word, *suffix = options.operands
        path = word.value.rstrip("/") or "/"
        match call.name:
            case "basename":
                name = os.path.basename(path)
                value = NAME if marked(name) else name.removesuffix(joined(suffix).value)
            case "dirname":
                value = UNKNOWN if UNKNOWN in path else os.path.dirname(path) or "."
            case "which":
                value = path
            case _:
                value = os.path.join(call.scope.cwd, path)
                value = value if marked(value) else call.findings.machine.realpath(value)
        call.output = [Word(f"$({call.name})", value)]


HANDLERS: dict[str, Callable[[Call], None]] = {
    **dict.fromkeys(("cd", "pushd", "popd"), _cd),
    **dict.fromkeys(("read", "mapfile", "readarray"), _read),
    **dict.fromkeys(("set", "shift"), _set),
    **dict.fromkeys(("export", "local", "declare", "typeset", "readonly"), _declare),
    **dict.fromkeys(("pwd", "basename", "dirname", "realpath", "readlink", "which"), _path_tool),
    "unset": _unset,
    "echo": _echo,
    "printf": _printf,
    "eval": _eval,
    "trap": _trap,
    "alias": _alias,
    "kill": _kill,
    "mktemp": _mktemp,
}
