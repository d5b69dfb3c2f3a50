"""The times of day that `--every` stands for, which are the same for every scheduler."""

from dexter.system.errors import InputError
from dexter.system.units import plural

DAY_MINUTES = 24 * 60
INTERVALS = tuple(n for n in range(1, DAY_MINUTES + 1) if DAY_MINUTES % n == 0)
"""Any other would leave a shorter gap at midnight, as cron's `*/45` does in each hour."""
DEFAULT_MINUTES = 30

Row = tuple[list[int] | None, list[int] | None]
"""Hours, and the minutes of each of them. None is all."""


def require_interval(every: int) -> None:
    if every not in INTERVALS:
        near = [n for n in INTERVALS if n < every][-1:] + [n for n in INTERVALS if n > every][:1]
        raise InputError(
            f"A day cannot be divided into steps of {every} minutes; "
            f"use --every {' or '.join(map(str, near))}."
        )


def rows(every: int) -> list[Row]:
    """Each multiple of `every` minutes after midnight is in exactly one."""
    hours_with: dict[tuple[int, ...], list[int]] = {}
    for hour in range(24):
        if minutes := tuple(m for m in range(60) if (hour * 60 + m) % every == 0):
            hours_with.setdefault(minutes, []).append(hour)
    return [
        (hours if len(hours) < 24 else None, list(minutes) if len(minutes) < 60 else None)
        for minutes, hours in hours_with.items()
    ]


def field(numbers: list[int] | None) -> str:
    """As cron and systemd both write it."""
    return "*" if numbers is None else ",".join(map(str, numbers))


def in_words(every: int) -> str:
    amount = plural(every, "minute") if every % 60 else plural(every // 60, "hour")
    return f"every {amount.removeprefix('1 ')}"
