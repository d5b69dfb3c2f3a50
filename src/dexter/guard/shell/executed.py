"""Which file a program's run executes."""

from pathlib import Path

from dexter.guard.shell.call import Call
from dexter.guard.shell.marks import marked
from dexter.guard.shell.options import Options

# For each interpreter, the options that take a value, and those after which no file is run.
_SHELL = ("-o -O --rcfile --init-file", "-c -s")
_NODE = ("-r --require --import --loader --env-file", "-e --eval -p --print --test --run")
_INTERPRETERS = {
    **dict.fromkeys(("sh", "bash", "dash", "zsh", "ksh", "source", "."), _SHELL),
    **dict.fromkeys(("node", "tsx", "ts-node"), _NODE),
    "python": ("-W -X", "-c -m"),
    "ruby": ("-I -r -C", "-e -S"),
    "perl": ("-I -M", "-e -E"),
    "php": ("-d -c", "-r"),
    "lua": ("-l", "-e"),
    "rscript": ("", "-e"),
}


def executed(call: Call) -> list[Path]:
    words = [call.program] if "/" in call.program.value else []
    if call.name in _INTERPRETERS:
        valued, inline = _INTERPRETERS[call.name]
        options = Options(call.args, valued, leading=True)
        words += [] if options.has(inline) else options.operands[:1]
    named = (word for word in words if word.value != "-" and not marked(word.value))
    return [path for word in named for path, _ in call.paths(word)]
