"""The words after `dexter` with which a run goes on."""

import math
import re
from collections.abc import Mapping, Sequence

from dexter.autonomy.trail.state import Summary
from dexter.system.errors import InputError
from dexter.system.text import one_line

KEY_FLAG = "--api-key"
CAP_FLAG = r"--max-(?:item-)?(?:cost|tokens|time|cycles|agents)(?:-per-\w+)?"
_REMEMBERED = re.compile(f"{CAP_FLAG}|--max-(?:turns|depth|workers-per-hour)")
_NOT_REPEATED = ("--new", "--retry", "--json")


def repeated(words: Sequence[str], *more: str, without: Sequence[str] = ()) -> list[str]:
    """With `more` as further flags, and `without` those flags and their values."""
    end, kept = words.index("--") if "--" in words else len(words), []
    for before, word in zip(["", *words], words[:end], strict=False):
        if not (word in _NOT_REPEATED or before in without or word.partition("=")[0] in without):
            kept.append(word)
    return [*kept, *more, *words[end:]]


def to_resume(trail: Summary, caps: Mapping[str, float] = {}, *, retry: bool = False) -> list[str]:
    """To be run in `trail.opened.cwd`. The run remembers its caps for all its versions, and an old
    command would set them back, so only `caps` are named. `retry` tries again what a build set
    aside. Raises `InputError`."""
    if retry and trail.opened.loop != "build":
        raise InputError("Only a build can try again what it set aside.")
    flags = (word.partition("=")[0] for word in trail.opened.words)
    old = [*filter(_REMEMBERED.fullmatch, flags), *map(_flag_of, caps)]
    return repeated(trail.opened.words, *["--retry"] * retry, *cap_flags(caps), without=old)


def cap_flags(caps: Mapping[str, float]) -> list[str]:
    """For such as `{"maxCost": 40}`. Raises `InputError`."""
    more = []
    for name, value in caps.items():
        if not re.fullmatch(f"{CAP_FLAG}|--iterations", flag := _flag_of(name)):
            raise InputError(f"{one_line(name, 40)!r} is not a cap; name one such as maxCost.")
        if not 0 < value < math.inf:
            raise InputError(f"{name} must be a number above 0.")
        more += [flag, as_value(value)]
    return more


def cap_named(flag: str) -> str:
    return re.sub("-(.)", lambda found: found[1].upper(), flag.removeprefix("--"))


def as_value(number: float) -> str:
    """For a flag, which takes no exponent."""
    return f"{number:f}".rstrip("0").rstrip(".")


def _flag_of(name: str) -> str:
    return "--" + re.sub("[A-Z]", lambda found: f"-{found[0].lower()}", name)
