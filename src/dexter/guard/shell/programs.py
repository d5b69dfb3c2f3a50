"""Describes one program's run, by the module or table that knows the program."""

import re
from collections.abc import Callable

from dexter.guard.shell import builtins, files, find, git, network, readers, risks, wrappers
from dexter.guard.shell.call import Call
from dexter.guard.shell.executed import executed
from dexter.guard.shell.marks import SET, UNKNOWN, Output, marked

BUILTINS = builtins.HANDLERS.keys()
_HANDLERS: dict[str, Callable[[Call], None]] = {
    **readers.HANDLERS,
    **files.HANDLERS,
    **network.HANDLERS,
    **wrappers.HANDLERS,
    **builtins.HANDLERS,
    "find": find.describe,
    "git": git.describe,
}
_SYSTEM_FOLDERS = ("", "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin")
# Met as a program's name only if the grammar has misread a compound command.
_KEYWORDS = ("{", "}", "!", "if", "then", "else", "for", "while", "until", "do", "case", "coproc")


def describe(call: Call) -> Output:
    call.findings.step(1 + len(call.args) // 8)
    folder = call.program.value.rpartition("/")[0]
    call.name = re.sub(r"(?<=.)@[\w.^~-]+$|(?<=python)[\d.]+$", "", call.name).lower()
    a_script = UNKNOWN not in call.name and folder and not folder.startswith(("/", UNKNOWN))
    if call.name in _KEYWORDS or (marked(call.name) and call.name != SET and not a_script):
        call.cannot_tell()
    elif handler := _HANDLERS.get(call.name):
        handler(call)
    if re.fullmatch(readers.QUERIES, " ".join((call.name, *call.values))):
        call.changes = False
    risks.judge(call)
    if folder not in _SYSTEM_FOLDERS:
        call.changes = True
    call.findings.programs.add(call.name)
    call.findings.scripts += executed(call)
    call.findings.add(call.runs())
    outputs = [describe(inner) for inner in call.inner]
    return outputs[0] if len(outputs) == 1 and call.name != "find" else call.output
