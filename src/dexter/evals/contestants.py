"""Who is compared: a harness with its flags and its model."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.evals.harnesses import HARNESSES
from dexter.evals.suite import MEMORY_TAG
from dexter.system.errors import InputError
from dexter.system.text import one_line

MAX_CONTESTANTS = 12
_NAMED = re.compile(r"\s*([\w.+-]{1,40})=(.*)", re.DOTALL)
_OURS = ("--model", "--thinking")
_REFUSED = ("--api-key", "--provider", "-m")
_FAN_OUT = (
    "Give each independent part of the work to a subagent of its own, all in one call, and then "
    "check their results."
)


class Contestant(Struct, frozen=True, omit_defaults=True):
    name: str
    harness: str
    arguments: tuple[str, ...] = ()
    model: str | None = None
    thinking: str | None = None

    @property
    def files(self) -> list[Path]:
        """Those that its flags name."""
        values = (word.rpartition("=")[2] if word[:2] == "--" else word for word in self.arguments)
        return [Path(value) for value in values if value[:1] == "/" and os.path.exists(value)]


class Comparison(Struct, frozen=True):
    about: str
    contestants: tuple[str, ...]
    """The first is the baseline."""
    tags: tuple[str, ...]


COMPARISONS = {
    "fanout": Comparison(
        "subagents in parallel, against one context",
        (
            "one-context=dexter --exclude-tools subagent --max-depth 0",
            f"fanout=dexter --append-system-prompt {shlex.quote(_FAN_OUT)}",
        ),
        ("wide",),
    ),
    "routing": Comparison(
        "`dexter/auto`, against one model",
        ("one-model=dexter", "auto=dexter --model dexter/auto"),
        (),
    ),
    "build": Comparison(
        "`dexter build`, against one long session",
        ("one-session=dexter", "staged=dexter build"),
        ("build",),
    ),
    "memory": Comparison(
        "memory and learning, against neither",
        (
            "off=dexter --no-session --exclude-tools memory,session_search,skill_manage",
            "on=dexter",
        ),
        (MEMORY_TAG,),
    ),
}


def parse_contestants(texts: Sequence[str], cwd: Path) -> list[Contestant]:
    if len(texts) > MAX_CONTESTANTS:
        raise InputError(f"There are over {MAX_CONTESTANTS} contestants; compare fewer at once.")
    found = [_parsed(text, cwd) for text in texts]
    names = [one.name for one in found]
    return [
        replace(one, name=f"{one.name} #{at}") if names.count(one.name) > 1 else one
        for at, one in enumerate(found, 1)
    ]


def _parsed(text: str, cwd: Path) -> Contestant:
    """From `[NAME=]HARNESS [FLAG...]`."""
    named = _NAMED.fullmatch(text)
    try:
        words = shlex.split(named[2] if named else text)
    except ValueError as error:
        raise InputError(f"The contestant {text!r} has a fault ({error}); correct it.") from None
    harness = next((h for h in (" ".join(words[:2]), *words[:1]) if h.lower() in HARNESSES), None)
    if not harness:
        raise InputError(f"{text!r} starts with no harness; use one of {', '.join(HARNESSES)}.")
    ours: dict[str, str] = {}
    arguments, rest = [], iter(words[len(harness.split()) :])
    for word in rest:
        flag, equals, value = word.partition("=")
        if flag in _REFUSED:
            raise InputError(f"A contestant takes no {flag}; name its model with --model.")
        if flag not in _OURS:
            valued = equals and flag.startswith("--")
            arguments.append(f"{flag}={_anchored(value, cwd)}" if valued else _anchored(word, cwd))
        elif not ours.setdefault(flag, value if equals else next(rest, "")):
            raise InputError(f"{flag} has no value in {text!r}; add one.")
    name = named[1] if named else one_line(text, 40)
    return Contestant(name, harness.lower(), tuple(arguments), *map(ours.get, _OURS))


def _anchored(word: str, cwd: Path) -> str:
    """A harness works in the task's folder. Only what looks like a path counts as one, or a folder
    named `low` would change `--effort low`."""
    path = cwd / os.path.expanduser(word)
    return os.path.abspath(path) if re.search(r"[./]", word) and os.path.exists(path) else word
