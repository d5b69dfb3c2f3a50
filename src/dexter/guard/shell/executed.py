"""Which file a program's run executes."""

import re
from pathlib import Path

from dexter.guard.shell.call import Call
from dexter.guard.shell.marks import marked
from dexter.guard.shell.options import Options

# For each interpreter, the options that take a value, and those after which no file is run.
_SHELL = ("-o -O --rcfile --init-file", "-c -s -n")
_NODE = (
    "-r --require --import --loader --env-file",
    "-e --eval -p --print --test --run -c --check",
)
_INTERPRETERS = {
    **dict.fromkeys(("sh", "bash", "dash", "zsh", "ksh", "source", "."), _SHELL),
    **dict.fromkeys(("node", "tsx", "ts-node"), _NODE),
    "python": ("-W -X", "-c -m"),
    "ruby": ("-I -r -C", "-e -S -c"),
    "perl": ("-I -M", "-e -E -c"),
    "php": ("-d -c", "-r -l"),
    "lua": ("-l", "-e"),
    "rscript": ("", "-e"),
    "pwsh": ("", "-c"),
    **dict.fromkeys(("deno", "bun"), ("-c --config -r --preload", "-e --eval")),
}
# Their first operand may as well be a command of their own, or a script of package.json.
_WITH_COMMANDS = ("deno", "bun")


def executed(call: Call) -> list[Path]:
    by_path = "/" in call.program.value or call.name.endswith(".py")  # as in `uv run check.py`
    words = [call.program] if by_path else []
    if call.name in _INTERPRETERS:
        valued, inline = _INTERPRETERS[call.name]
        args = [word for word in call.args if not re.fullmatch(r"\+[a-np-z]+", word.value)]
        if call.name in _WITH_COMMANDS and args and args[0].value == "run":
            del args[0]
        options = Options(args, valued, leading=True)
        first = [] if options.has(inline) else options.operands[:1]
        words += [word for word in first if call.name not in _WITH_COMMANDS or "." in word.value]
    named = (word for word in words if word.value != "-" and not marked(word.value))
    return [path for word in named for path, _ in call.paths(word)]
