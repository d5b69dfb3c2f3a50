"""The command to type next, with which a loop's report ends."""

import re
import shlex
from collections.abc import Callable

from dexter.autonomy.trail.words import CAP_FLAG, as_value

Again = Callable[..., str]
"""The command that resumes the run, with these further words."""
_CAP = re.compile(rf"({CAP_FLAG}) (\d[\d.]*(?:e[-+]\d+)?)")
_ALSO_FOR_PROMOTE = ("--sandbox", "--no-sandbox", "--approve", "--no-approve")
"""Its checks need what the run's did."""


def higher_cap(reason: str) -> tuple[str, str] | None:
    """The flag of the cap that the reason names, and twice its value."""
    if not (cap := _CAP.search(reason)):
        return None
    return cap[1], as_value(2 * float(cap[2]) or 1)


def to_go_on(reason: str, again: Again) -> str:
    if not (cap := higher_cap(reason)):
        return f"To go on: {again()}"
    return f"To go on, with a higher cap: {again(*cap)}"


def to_merge(branch: str, again: Again, *more: str) -> str:
    flags = [word for word in shlex.split(again()) if word in _ALSO_FOR_PROMOTE]
    return f"To merge it: dexter timeline promote {shlex.join([branch, *flags, *more])}"
