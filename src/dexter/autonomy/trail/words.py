"""The words after `dexter` with which a run goes on."""

import math
import re
from collections.abc import Mapping, Sequence

from dexter.autonomy.trail.state import Summary
from dexter.system.errors import InputError
from dexter.system.text import one_line

KEY_FLAG = "--api-key"
CAP_FLAG = r"--max-(?:item-)?(?:cost|tokens|time|cycles|agents)(?:-per-\w+)?"
_NOT_REPEATED = ("--new", "--retry", "--json")


def repeated(words: Sequence[str], *more: str, without: Sequence[str] = ()) -> list[str]:
    """With `more` as further flags, and `without` those flags and their values."""
    end, kept = words.index("--") if "--" in words else len(words), []
    for before, word in zip(["", *words], words[:end], strict=False):
        if not (word in _NOT_REPEATED or before in without or word.partition("=")[0] in without):
            kept.append(word)
    return [*kept, *more, *words[end:]]


def to_resume(trail: Summary, caps: Mapping[str, float] = {}, *, retry: bool = False) -> list[str]:
    """To be run in `trail.opened.cwd`. `caps` such as `{"--max-cost": 40}` replace the old ones,
    and `retry` tries again what a build set aside. Raises `InputError`."""
    if retry and trail.opened.loop != "build":
        raise InputError("Only a build can try again what it set aside.")
    return repeated(trail.opened.words, *["--retry"] * retry, *cap_flags(caps), without=list(caps))


def cap_flags(caps: Mapping[str, float]) -> list[str]:
    """Raises `InputError`."""
    more = []
    for flag, value in caps.items():
        if not (re.fullmatch(CAP_FLAG, flag) or flag == "--iterations"):
            raise InputError(f"{one_line(flag, 40)!r} is not a cap; name one such as --max-cost.")
        if not 0 < value < math.inf:
            raise InputError(f"{flag} must be a number above 0.")
        more += [flag, f"{value:f}".rstrip("0").rstrip(".")]
    return more
