"""What the reports of all loops say alike: doubts, the cost, and the command to type next."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence

from dexter.autonomy.trail.words import CAP_FLAG, as_value
from dexter.guard.spend import Spend, cost_text
from dexter.system.text import listed

Again = Callable[..., str]
"""The command that resumes the run, with these further words."""
_CAP = re.compile(rf"({CAP_FLAG}) (\d[\d.]*(?:e[-+]\d+)?)")
_ALSO_FOR_PROMOTE = ("--sandbox", "--no-sandbox", "--approve", "--no-approve")
"""Its checks need what the run's did."""


def findings(*lists: tuple[str, Sequence[str]], flaky: Sequence[str]) -> Iterator[str]:
    """Each heading that has names, with all of them, and then the commands that were flaky."""
    commands = "Flaky, failing once and then passing", [f"`{command}`" for command in flaky]
    return (f"{what}: {listed(names, len(names))}" for what, names in (*lists, commands) if names)


def cost(usage: Spend, cap: str | None) -> str:
    under = f", under a cap of {cap}" if cap else ""
    return f"Cost: {cost_text(usage)}, {usage.tokens:,} tokens{under}."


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
