"""Five-field schedules, in the machine's local time."""

import math
from datetime import datetime, timedelta

from cronsim import CronSim, CronSimError

from dexter.system.errors import InputError
from dexter.system.text import one_line

FIELDS = 5
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}
_LARGEST_SHIFT = timedelta(hours=3)
"""By which a clock is ever put forward or back."""
_REMEDY = "give minute, hour, day, month and weekday, as in `0 3 * * *`"


def normal(schedule: str) -> str:
    """Raises `InputError` unless it has a next time."""
    fields = _NICKNAMES.get(schedule.strip().lower(), schedule).split()
    plain = " ".join(fields)
    try:
        if len(fields) != FIELDS:
            raise CronSimError("it does not have five fields")
        if next(CronSim(plain, datetime.now()), None) is None:
            raise CronSimError("no such day ever comes")
    except (CronSimError, ValueError, TypeError, RecursionError) as error:
        why = one_line(str(error)).lower()
        raise InputError(f"`{one_line(plain, 60)}` is no schedule ({why}); {_REMEDY}.") from None
    return plain


def in_words(schedule: str) -> str:
    words = CronSim(schedule, datetime.now()).explain()
    return words[:1].lower() + words[1:]


def after(schedule: str, moment: float) -> float:
    """The first time after that one, both in epoch seconds.

    A time that the clock skips is made up for, as far past the change as it lay inside the gap.
    One that comes twice counts once, unless the minute or hour starts with `*`. cronsim gets bare
    wall times, since the C library knows the local zone however it was set, and `zoneinfo` does
    not."""
    twice = any(field.startswith("*") for field in schedule.split()[:2])
    best = math.inf
    for wall in CronSim(schedule, datetime.fromtimestamp(moment) - _LARGEST_SHIFT):
        first, other = wall.replace(fold=0).timestamp(), wall.replace(fold=1).timestamp()
        if min(first, other) > best:
            break
        times = (first, other) if twice and other > first else (first,)
        best = min([best, *(time for time in times if time > moment)])
    return best
