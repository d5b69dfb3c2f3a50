"""What a client keeps on disk of a run on a cluster, until nothing of that run is left."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.swarm.cluster.messages import Shipment
from dexter.system.channel import as_plain, from_plain
from dexter.system.documents import refuse_later
from dexter.system.errors import InputError
from dexter.system.journal import Journal, read_lines
from dexter.system.locks import is_held, locked_path, try_lock
from dexter.system.paths import Place

TICKET_VERSION = 1


class Facts(Struct, frozen=True, kw_only=True):
    version: int = TICKET_VERSION
    address: str
    url: str
    numbers: list[int]
    """Of the rows, in the order of the shipment."""
    began: int
    """Epoch milliseconds."""
    seconds_used: float
    """Of `--max-time`, by then."""
    capped: tuple[bool, bool]
    """Whether tokens are, and dollars."""
    resumable: bool
    """If not, whoever finds it without a holder removes the run."""
    shipment: Shipment | None = None
    """From before the run is started until all that is left of it is its refs."""


class Ticket:
    """A file whose last line counts. It is locked while its client lives."""

    def __init__(self, journal: Journal, facts: Facts) -> None:
        self._journal, self.facts, self.run = journal, facts, journal.path.stem

    @classmethod
    def new(cls, run: str, facts: Facts) -> "Ticket":
        with locked_path(_folder()):
            try_lock((journal := Journal(_folder() / f"{run}.jsonl")).fd)
        (ticket := cls(journal, facts)).note()
        return ticket

    def note(self, **changes: object) -> None:
        self.facts = replace(self.facts, **changes)
        self._journal.append_lines([json.dumps(as_plain(self.facts)).encode()], durable=True)

    def close(self) -> None:
        self._journal.close()

    def discard(self) -> None:
        with locked_path(_folder()):
            self._journal.path.unlink(missing_ok=True)
        self.close()


def new_run(owner: str | None) -> str:
    return f"{owner or 'tethered'}-{os.urandom(6).hex()}"


def of(owner: str) -> list[Ticket]:
    """Those of a fanout, whose own lock the caller holds. Raises `InputError`."""
    paths = sorted(_folder().glob(f"{owner}-*.jsonl"))
    return [ticket for path in paths if (ticket := _taken(path, lambda facts: True))]


def strays(url: str) -> Iterator[Ticket]:
    """Those on that remote whose clients have gone, and will not come back."""
    for path in sorted(_folder().glob("*.jsonl")):
        with suppress(InputError):
            if ticket := _taken(path, lambda facts: facts.url == url and not facts.resumable):
                yield ticket


def _taken(path: Path, wanted: Callable[[Facts], bool]) -> Ticket | None:
    with locked_path(_folder()):
        if not path.exists() or is_held(path):
            return None
        if not (facts := _read(path)):
            path.unlink()
        if not (facts and wanted(facts)):
            return None
        try_lock((journal := Journal(path)).fd)
        return Ticket(journal, facts)


def _read(path: Path) -> Facts | None:
    """None if its first line is not whole, before which nothing is pushed."""
    facts = None
    for line in read_lines(path):
        with suppress(ValueError):
            refuse_later(plain := json.loads(line), path, TICKET_VERSION)
            facts = from_plain(plain, Facts)
    return facts


def _folder() -> Path:
    return Place.CLUSTER.path / "tickets"
