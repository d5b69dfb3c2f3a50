"""Past spend, read from every ledger."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path

from dexter.guard.spend import Opening, Reservation, Settlement, Spend, parse_records
from dexter.system.errors import InputError
from dexter.system.journal import read_lines
from dexter.system.paths import Place

GROUPINGS = ("day", "model", "project", "lane")
NO_LANE = "(none)"


def totals(since: date, warn: Callable[[str], None]) -> dict[str, dict[str, Spend]]:
    """Spend for each of `GROUPINGS`, by local day, `provider/id`, folder and lane."""
    cells: dict[tuple[str, str, str, str], Spend] = defaultdict(Spend)
    for path in sorted(Place.LEDGERS.path.glob("*.jsonl")):
        try:
            for project, held, spend in _requests(path, warn):
                day = date.fromtimestamp(held.time / 1000)
                if day >= since and spend != Spend():
                    cells[str(day), held.model, project, held.lane or NO_LANE] += spend
        except InputError as error:
            warn(f"Not counted: {error}")
        except OSError as error:
            warn(f"Not counted: {path} cannot be read ({error.strerror}).")
    groups: dict[str, dict[str, Spend]] = {name: defaultdict(Spend) for name in GROUPINGS}
    for keys, spend in cells.items():
        for name, key in zip(GROUPINGS, keys, strict=True):
            groups[name][key] += spend
    return {name: dict(sorted(group.items())) for name, group in groups.items()}


def _requests(path: Path, warn: Callable[[str], None]) -> Iterator[tuple[str, Reservation, Spend]]:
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
                    yield project, held, record.spend
            case None:
                damaged += 1
            case _:
                pass
    if damaged:
        warn(f"Skipped {damaged} damaged line(s) of {path}.")
    yield from ((project, held, held.in_full()) for held in unsettled.values() if held.abandoned)
