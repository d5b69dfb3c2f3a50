"""`find`, which lists, deletes and runs programs."""

from itertools import pairwise, takewhile

from dexter.guard.shell.call import Call
from dexter.guard.shell.marks import DEEP, GLOB, NAME, TREE, UNKNOWN, Word
from dexter.guard.shell.wrappers import filled

_RUNNING = ("-exec", "-execdir", "-ok", "-okdir")
_WRITING = ("-fprint", "-fprint0", "-fprintf", "-fls")
_NAMING = ("-name", "-iname", "-path", "-ipath")


def describe(call: Call) -> None:
    args = call.args
    while args and args[0].value in ("-H", "-L", "-P", "-E", "-x"):
        args = args[1:]
    roots = list(takewhile(lambda word: not word.value.startswith(("-", "(", "!")), args))
    rest = iter(args[len(roots) :])
    tests: list[str] = []
    commands = []
    for word in rest:
        tests.append(word.value)
        if word.value in _RUNNING:
            commands.append(list(takewhile(lambda w: w.value not in (";", "+"), rest)))
        elif word.value in _WRITING:
            call.writes(next(rest, Word.of("")))
    hidden = any(test.value in _NAMING and name.text != name.value for test, name in pairwise(args))
    found = [
        Word(f"{root.text}/{TREE if hidden else tail}", f"{root.value}/{tail}")
        for root in roots or [Word.of(".")]
        for tail in _matched(tests)
    ]
    if "-files0-from" in tests:
        found = [Word("{}", UNKNOWN)]
    call.changes = any(word.value.startswith(UNKNOWN) for word in args)
    call.reads(*roots)
    call.output = None if commands or "-printf" in tests else found
    if "-delete" in tests:
        call.changes = True
        call.deletes(*found)
    for command in commands:
        for item in found:
            call.starts(filled(command, "{}", item))


def _matched(tests: list[str]) -> list[str]:
    """Patterns below a root that cover all that the tests can choose."""
    branches: list[list[str]] = [[]]
    for test in tests:
        if test in ("-o", "-or", ","):
            branches.append([])
        else:
            branches[-1].append(test)
    tails = []
    for branch in branches:
        acts = any(test in branch for test in (*_RUNNING, "-delete", "-print", "-print0"))
        if "-prune" in branch and not acts and branch is not branches[-1]:
            continue
        names = [
            f"{DEEP}/{pattern.rpartition('/')[2].translate(GLOB)}"
            for before, test, pattern in zip(["", *branch], branch, branch[1:], strict=False)
            if test in _NAMING
            and before not in ("!", "-not")
            and pattern.rpartition("/")[2].strip("*")
        ]
        tails.append(names[0] if names else NAME if "-empty" in branch else TREE)
    return list(dict.fromkeys(tails))
