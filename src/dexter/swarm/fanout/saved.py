"""A run on disk: its tasks, the terms of each sitting, and every result as it comes."""

import json
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs
from msgspec.structs import replace

from dexter.agent.result import Result
from dexter.guard.ledger import new_ledger_path
from dexter.guard.limits import Limits
from dexter.guard.spend import Spend
from dexter.runtime.options import Cluster, Options
from dexter.swarm.batch import Row
from dexter.swarm.fanout.entries import Entry
from dexter.system.channel import as_plain, from_plain
from dexter.system.documents import refuse_later
from dexter.system.errors import DexterError, InputError
from dexter.system.journal import Journal, read_lines
from dexter.system.locks import try_lock
from dexter.system.paths import Place

RUN_VERSION = 1
_TRIES, _RETRY_SECONDS = 5, 0.01
"""An onlooker holds a run's lock for an instant."""


class _Record(Struct, frozen=True, tag_field="type"):
    pass


class Opening(_Record, frozen=True, tag="fanout"):
    version: int


class Tasks(_Record, frozen=True, tag="tasks"):
    entries: list[Entry]


class Sitting(_Record, frozen=True, tag="sitting"):
    """The start, or a resume."""

    options: dict[str, Any]
    """The fields of `Options` that are set, but for the key."""
    concurrency: int | None
    handed_over: bool
    """An agent above or a server ran the tasks, so their spend is in its ledger, not the run's."""
    cluster: Cluster | None = None


class _Branched(_Record, frozen=True, tag="branch"):
    """It is written before the branch is made, so that no kill can hide one."""

    number: int
    branch: str


class Working(_Record, frozen=True, tag="working"):
    """For onlookers, who can then follow a task before it has a result."""

    number: int
    transcript: Path


class Outcome(_Record, frozen=True, tag="result"):
    number: int
    result: Result
    seconds: float
    """That the run has taken so far."""


class SavedRun:
    """Its holder is the only process that works on it."""

    def __init__(self, name: str, entries: list[Entry]) -> None:
        self.name, self.entries = name, entries
        self.id = Path(name).stem.rpartition("_")[2]
        self.ledger_path = Place.LEDGERS.path / name
        self.options = Options()
        self.concurrency: int | None = None
        self.done: dict[int, Result] = {}
        """By task number, from earlier sittings."""
        self.branches: dict[int, list[str]] = {}
        """By task number, those that earlier sittings gave it."""
        self.spent_above = Spend()
        """By earlier sittings that an agent ran."""
        self.seconds = 0.0
        """That earlier sittings took."""
        self._journal: Journal | None = None
        self._started = time.monotonic()

    @classmethod
    def new(cls, entries: list[Entry]) -> "SavedRun":
        """Nothing is written before `begin`."""
        return cls(new_ledger_path().name, entries)

    @classmethod
    def resumed(cls, given: str) -> "SavedRun":
        id, folder = given.strip().lower(), Place.RUNS.path
        found = list(folder.glob(f"*_{id}.jsonl")) if re.fullmatch(r"[0-9a-f]{8}", id) else []
        if not found:
            raise InputError(f"{folder} has no run {given!r}; give the id that the run printed.")
        run = cls(found[0].name, [])
        run._journal = Journal(found[0])
        for _ in range(_TRIES):
            if try_lock(run._journal.fd):
                break
            time.sleep(_RETRY_SECONDS)
        else:
            raise InputError(f"The run {id} is under way in another process; wait for it.")
        run._replay(found[0])
        return run

    @property
    def on_disk(self) -> bool:
        return self._journal is not None

    def amend(self, given: Options, concurrency: int | None) -> None:
        """What is given replaces what is remembered."""
        caps = replace(self.options.limits, **_set_fields(given.limits))
        self.options = replace(self.options, **_set_fields(given) | {"limits": caps})
        self.concurrency = concurrency or self.concurrency

    def begin(self, *, handed_over: bool) -> None:
        """Raises `DexterError` if it cannot be written."""
        options = _set_fields(replace(self.options, api_key=None, _cluster=None))
        sitting = Sitting(options, self.concurrency, handed_over, self.options._cluster)
        records: list[_Record] = [sitting]
        if not self._journal:
            records[:0] = Opening(RUN_VERSION), Tasks(self.entries)
            self._journal = Journal(Place.RUNS.path / self.name)
            try_lock(self._journal.fd)
        self._write(*records)
        self._started = time.monotonic()

    def keep(self, row: Row) -> None:
        if row.result and row.started is not None:
            seconds = self.seconds + time.monotonic() - self._started
            self._write(Outcome(row.number, row.result, seconds))
        elif row.progress.transcript:
            with suppress(DexterError):  # a result that cannot be written says so
                if self._journal:
                    self._journal.append_lines(
                        [_line(Working(row.number, row.progress.transcript))]
                    )
        elif row.branch:
            self._write(_Branched(row.number, row.branch))

    def close(self) -> None:
        """Another process may now resume it."""
        if self._journal:
            self._journal.close()
            self._journal = None

    def _write(self, *records: _Record) -> None:
        """Only the first failure is raised, so that the other tasks still reach the report."""
        journal, self._journal = self._journal, None
        if journal:
            journal.append_lines(list(map(_line, records)), durable=True)
            self._journal = journal

    def _replay(self, path: Path) -> None:
        sitting: Sitting | None = None
        above: dict[tuple[int, int], Spend] = {}  # a stopped task's result comes twice
        sittings = 0
        for line in read_lines(path):
            match parsed(line):
                case Opening() | None:
                    refuse_later(line, path, RUN_VERSION)
                case Tasks(entries):
                    self.entries = entries
                case Sitting() as sitting:
                    sittings += 1
                case _Branched(number, branch):
                    self.branches.setdefault(number, []).append(branch)
                case Outcome(number, result) as outcome:
                    self._recall(outcome)
                    if sitting and sitting.handed_over:
                        above[sittings, number] = result.usage
                case _:
                    pass
        if not self.entries or not sitting:
            raise InputError(f"{path} is damaged; start the run again from its list.")
        known = {k: v for k, v in sitting.options.items() if k in Options.__struct_fields__}
        known["limits"] = msgspec.convert(known.get("limits", {}), Limits)
        known["_cluster"] = sitting.cluster
        self.options, self.concurrency = Options(**known), sitting.concurrency
        self.spent_above = sum(above.values(), Spend())

    def _recall(self, outcome: Outcome) -> None:
        number, result, self.seconds = outcome.number, outcome.result, outcome.seconds
        if result.status == "done":
            self.done[number] = result
        elif result.branch and result.branch not in self.branches.get(number, ()):
            self.branches.setdefault(number, []).append(result.branch)


def transcripts() -> list[Path]:
    """Those that the tasks of all saved runs have."""
    found = []
    for path in Place.RUNS.path.glob("*.jsonl"):
        with suppress(OSError):
            for record in map(parsed, read_lines(path)):
                each = record.result if isinstance(record, Outcome) else record
                if isinstance(each, Result | Working) and each.transcript:
                    found.append(each.transcript)
    return found


def _line(record: _Record) -> bytes:
    return json.dumps(as_plain(record)).encode()


def parsed(line: bytes) -> _Record | None:
    """None for a torn line, whose task is then run again."""
    with suppress(ValueError):
        kinds = Opening | Tasks | Sitting | _Branched | Working | Outcome
        record: _Record = from_plain(json.loads(line), kinds)
        return record
    return None


def _set_fields(given: Struct) -> dict[str, Any]:
    """Those that differ from the defaults, of which the empty ones are all alike."""
    defaults = structs.asdict(type(given)())
    fields = structs.asdict(given).items()
    return {k: v for k, v in fields if v != defaults[k] and (v != [] or defaults[k] != ())}
