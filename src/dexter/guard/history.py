"""Past spend, read from every ledger."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from dexter.guard.spend import Opening, Reservation, Settlement, Spend, parse_records
from dexter.system.journal import read_lines
from dexter.system.paths import Place

GROUPINGS = ("day", "model", "project")


def totals(since: date = date.min) -> dict[str, dict[str, Spend]]:
    """Spend for each of `GROUPINGS`, by local day, `provider/id` and folder."""
    groups: dict[str, dict[str, Spend]] = {name: defaultdict(Spend) for name in GROUPINGS}
    for path in Place.LEDGERS.path.glob("*.jsonl"):
        for project, held, spend in _requests(path):
            day = date.fromtimestamp(held.time / 1000)
            if day >= since and spend.requests:
                for name, key in zip(GROUPINGS, (str(day), held.model, project), strict=True):
                    groups[name][key] += spend
    return {name: dict(sorted(group.items())) for name, group in groups.items()}


def _requests(path: Path) -> Iterator[tuple[str, Reservation, Spend]]:
    project = "(unknown)"
    unsettled: dict[str, Reservation] = {}
    for record in parse_records(read_lines(path)):
        match record:
            case Opening():
                project = record.project
            case Reservation():
                unsettled[record.id] = record
            case Settlement():
                if held := unsettled.pop(record.id, None):
                    yield project, held, record.spend
    yield from ((project, held, held.in_full()) for held in unsettled.values() if held.abandoned)
