"""Past spend, read from ledgers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from pathlib import Path

from msgspec import Struct

from dexter.guard.spend import Miss, Missed, Opening, Reservation, Settlement, Spend, parse_records
from dexter.system.errors import InputError
from dexter.system.journal import read_lines
from dexter.system.paths import Place

GROUPINGS = ("day", "model", "project", "lane", "purpose")
NO_LANE = "(none)"


class History(Struct, frozen=True):
    groups: dict[str, dict[str, Spend]]
    """For each of `GROUPINGS`: by local day, `provider/id`, folder, lane and purpose."""
    misses: list[Missed]
    daily: dict[str, dict[str, Spend]]
    """By day, and then by model."""

    @property
    def total(self) -> Spend:
        return sum(self.groups["day"].values(), Spend())


def read(since: date, warn: Callable[[str], None], ledgers: list[Path] | None = None) -> History:
    """By default from every ledger."""
    cells: dict[tuple[str, ...], Spend] = defaultdict(Spend)
    misses: list[Missed] = []
    for path in sorted(Place.LEDGERS.path.glob("*.jsonl")) if ledgers is None else ledgers:
        try:
            for project, held, spend in _requests(path, misses.append, warn):
                if (day := _day(held.time)) >= since and spend != Spend():
                    lane = held.lane or NO_LANE
                    cells[str(day), held.model, project, lane, held.purpose] += spend
        except InputError as error:
            warn(f"Not counted: {error}")
        except OSError as error:
            warn(f"Not counted: {path} cannot be read ({error.strerror}).")
    groups: dict[str, dict[str, Spend]] = {name: defaultdict(Spend) for name in GROUPINGS}
    daily: dict[str, dict[str, Spend]] = defaultdict(lambda: defaultdict(Spend))
    for keys, spend in cells.items():
        daily[keys[0]][keys[1]] += spend
        for name, key in zip(GROUPINGS, keys, strict=True):
            groups[name][key] += spend
    ordered = {name: dict(sorted(group.items())) for name, group in groups.items()}
    recent = [missed for missed in misses if _day(missed.time) >= since]
    return History(ordered, recent, dict(sorted(daily.items())))


def by_cause(misses: Iterable[Miss]) -> dict[str, Spend]:
    causes: dict[str, Spend] = defaultdict(Spend)
    for miss in misses:
        causes[miss.cause] += miss.spend
    return dict(sorted(causes.items()))


def _day(time: int) -> date:
    return date.fromtimestamp(time / 1000)


def _requests(
    path: Path, on_miss: Callable[[Missed], None], warn: Callable[[str], None]
) -> Iterator[tuple[str, Reservation, Spend]]:
    project, damaged = "(unknown)", 0
    unsettled: dict[str, Reservation] = {}
    for record in parse_records(read_lines(path), path):
        match record:
            case Opening():
                project = record.project
            case Reservation():
                unsettled[record.id] = record
            case Settlement():
                if held := unsettled.pop(record.id, None):
                    yield held.project or project, held, record.spend
            case Missed():
                on_miss(record)
            case None:
                damaged += 1
            case _:
                pass
    if damaged:
        warn(f"Skipped {damaged} damaged line(s) of {path}.")
    lost = (held for held in unsettled.values() if held.abandoned)
    yield from ((held.project or project, held, held.in_full()) for held in lost)
