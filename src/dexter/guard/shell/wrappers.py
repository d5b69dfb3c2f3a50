"""Programs that run other programs, or shell source."""

import re
from collections.abc import Callable
from typing import NamedTuple

from dexter.guard.shell.call import Call
from dexter.guard.shell.marks import UNKNOWN, Word, joined
from dexter.guard.shell.options import Options
from dexter.guard.shell.risk_tables import ALWAYS, CHANGES_DATABASE, DATABASES


class Wrapper(NamedTuple):
    valued: str = ""
    """Its options that take a value."""
    skipped: int = 0
    """Operands before the command."""
    neutral: bool = False
    """It changes nothing itself."""
    verbs: str = ""
    """The subcommands that run a command, if it has subcommands."""
    folder: str = ""
    """The options that change the working folder."""


_UV = (
    "--with --with-requirements --with-editable --python -p --project --directory --extra --group "
    "--package --env-file --from --index"
)
_NPM = "-p --package -w --workspace --prefix --filter -F -C --dir --cwd"
_CONDA = Wrapper("-n --name -p --prefix --cwd", verbs="run", folder="--cwd")
_WRAPPERS = {
    "env": Wrapper("-u --unset -C --chdir -S --split-string", neutral=True, folder="-C --chdir"),
    "timeout": Wrapper("-s --signal -k --kill-after", 1, neutral=True),
    "nice": Wrapper("-n --adjustment", neutral=True),
    "stdbuf": Wrapper("-i -o -e", neutral=True),
    "time": Wrapper("-f --format -o --output", neutral=True),
    "exec": Wrapper("-a", neutral=True),
    **dict.fromkeys(("command", "builtin", "busybox"), Wrapper(neutral=True)),
    **dict.fromkeys(("nohup", "setsid", "unbuffer", "chronic", "cross-env"), Wrapper()),
    **dict.fromkeys(("taskset", "chrt"), Wrapper(skipped=1)),
    "ionice": Wrapper("-c -n"),
    "caffeinate": Wrapper("-t -w"),
    "flock": Wrapper("-w --timeout -E", 1),
    "strace": Wrapper("-e -o -p -s"),
    "xvfb-run": Wrapper("-s -n --server-args"),
    "dotenv": Wrapper("-e -f"),
    "sudo": Wrapper("-u --user -g --group -p -C -D --chdir -h", folder="-D --chdir"),
    "doas": Wrapper("-u"),
    "uv": Wrapper(_UV, verbs="run", folder="--directory"),
    "uvx": Wrapper(_UV),
    **dict.fromkeys(("poetry", "pipenv", "pdm", "hatch", "pipx", "pixi"), Wrapper(verbs="run")),
    **dict.fromkeys(("conda", "mamba", "micromamba"), _CONDA),
    **dict.fromkeys(("npx", "bunx", "pnpx"), Wrapper(_NPM + " -c")),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), Wrapper(_NPM, verbs="exec dlx x")),
    "bundle": Wrapper(verbs="exec"),
}
_FRAMEWORK_SCRIPTS = ("manage.py", "artisan")
_DOCKER = "-f --file -p --project-name --profile --env-file -e --env -u --user -w --workdir"
_XARGS = "-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s -j --jobs"


def _wrapper(call: Call) -> None:
    row = _WRAPPERS[call.name]
    options = Options(call.args, row.valued, leading=True)
    call.works_in(options.values(row.folder))
    if row.verbs:
        if not options.operands or options.operands[0].value not in row.verbs.split():
            return
        options, call.stem = Options(options.operands[1:], row.valued, leading=True), 2
        call.works_in(options.values(row.folder))
    call.changes, words = not row.neutral, options.operands[row.skipped :]
    while words and (words[0].value == "-" or re.match(r"\w+=", words[0].value)):
        name = words[0].value.partition("=")[0]
        call.scope, call.changes = call.scope.copy(), True
        call.scope.variables[name], words = [words[0].after(len(name) + 1)], words[1:]
    if call.name == "time":
        call.writes(*options.values("-o --output"))
    if call.name == "command" and options.has("-v -V"):
        call.output = words
    elif call.name == "env" and (split := options.values("-S --split-string")):
        call.interprets(joined(split + words), call.scope.copy(), call.stdin)
    elif call.name == "npx" and (source := options.values("-c")):
        call.interprets(source[0], call.scope.copy(), call.stdin)
    elif words and words[0].value == "-c":
        call.interprets(joined(words[1:]), call.scope.copy(), call.stdin)
    else:
        call.starts(words, call.stdin)


def _shell(call: Call) -> None:
    args = [Word.of("-" + w.value[1:]) if re.match(r"\+\w+$", w.value) else w for w in call.args]
    options = Options(args, "-o -O --rcfile --init-file", leading=True)
    operands, sourced = options.operands, call.name in ("source", ".")
    scope = call.scope if sourced else call.scope.copy()
    first = operands[0].value if operands else "-"
    if options.has("--version --help") or (options.has("-n") and "+n" not in call.values):
        call.changes = options.has("-i")
    elif options.has("-c") and operands:
        scope.variables |= {"0": operands[1:2], "@": operands[2:]}
        call.changes = call.name not in ("sh", "bash") or options.has("-i -l --login -O -a -k")
        call.interprets(operands[0], scope, call.stdin)
    elif first.startswith("/dev/fd/") or UNKNOWN in first.rpartition("/")[2]:
        call.cannot_tell("runs a script that is only known when it runs")
    elif first not in ("-", "/dev/stdin") and not options.has("-s"):
        call.reads(operands[0])
        call.stem = 2
    elif call.stdin is None:
        call.cannot_tell("runs a script that is only known when it runs")
    else:
        scope.variables["@"] = operands
        call.interprets(joined(call.stdin, "\n"), scope)


def _watch(call: Call) -> None:
    call.changes = False
    call.interprets(joined(Options(call.args, "-n --interval", True).operands), call.scope.copy())


def _xargs(call: Call) -> None:
    options = Options(call.args, _XARGS, leading=True)
    words, lines = options.operands, None if options.has("-a --arg-file") else call.stdin
    call.changes = call.name != "xargs" or options.has("--process-slot-var")
    if (fed := Word.of(":::")) in words:
        words, lines = words[: words.index(fed)], words[words.index(fed) + 1 :]
    holes = [word.value for word in options.values("-I -J --replace")]
    if not holes and (options.has("-i --replace") or call.name == "parallel"):
        holes = ["{}"] if "{}" in joined(words).value else []
    items = [
        Word(part if line.text == line.value else line.text, part)
        for line in lines or [Word.of(UNKNOWN)]
        for part in (line.value.splitlines() if holes else line.value.split())
    ]
    commands = [filled(words, holes[0], item) for item in items] if holes else [words + items]
    call.scope = call.scope.copy()
    call.scope.piped = False  # the input goes no further
    for command in commands if words else ():
        if call.name == "parallel":
            call.interprets(joined(command), call.scope.copy())
        else:
            call.starts(command)


def filled(words: list[Word], hole: str, item: Word) -> list[Word]:
    return [Word(w.text.replace(hole, item.text), w.value.replace(hole, item.value)) for w in words]


def _interpreter(call: Call) -> None:
    options = Options(call.args, "-m -c -e -W -X -r", leading=True)
    if call.name == "python" and "-m" in call.values[:3]:
        call.stem = call.values.index("-m") + 3
        call.starts(call.args[call.stem - 2 :], call.stdin)
    elif options.operands and options.operands[0].value.endswith(_FRAMEWORK_SCRIPTS):
        call.stem = 3
        call.starts(options.operands, call.stdin)
    elif call.values in (["--version"], ["-V"]):
        call.changes = False
    elif call.name in ("perl", "ruby") and any(re.match(r"-\w{0,3}i", v) for v in call.values):
        call.writes(*Options(call.args, "-e -E").operands)
    elif call.name in ("perl", "ruby") and options.has("-n -p"):
        call.reads(*options.operands)
    elif not options.has("-c -e -E -p --eval --print") and call.stdin is None:
        from_input = not options.operands or options.operands[0].value == "-"
        if from_input and call.findings.programs & {"curl", "wget"}:
            call.cannot_tell("runs a script that is only known when it runs")


def _container(call: Call) -> None:
    """A container's files are its own, but a database is the same from inside."""
    words = Options(call.args, _DOCKER, leading=True).operands
    if words and words[0].value == "compose":
        words = Options(words[1:], _DOCKER, leading=True).operands
    if words and words[0].value == "exec":
        command = Options(words[1:], _DOCKER, leading=True).operands[1:]
        if command and command[0].value in (*DATABASES, *ALWAYS[CHANGES_DATABASE].split()):
            call.starts(command, call.stdin)


HANDLERS: dict[str, Callable[[Call], None]] = {
    **dict.fromkeys(_WRAPPERS, _wrapper),
    **dict.fromkeys(("sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "source", "."), _shell),
    **dict.fromkeys(("python", "node", "perl", "ruby", "php"), _interpreter),
    **dict.fromkeys(("docker", "podman", "docker-compose"), _container),
    "watch": _watch,
    "xargs": _xargs,
    "parallel": _xargs,
}
