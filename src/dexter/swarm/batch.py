"""Tasks that run together, and how far each has come. Every view of a swarm reads this."""

import copy
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent.events import Status
from dexter.agent.result import Result
from dexter.guard.limits import Limits
from dexter.guard.spend import Spend
from dexter.swarm.task import Task
from dexter.system import debuglog

MAX_TASKS = 10_000
NOT_STARTED = "It was not started"


class Progress(Struct, frozen=True, tag="progress"):
    activity: str = ""
    """What it is doing, in a line."""
    said: str = ""
    """The model's latest words."""
    output: str = ""
    """What a watcher would have seen since the last report. Only for a batch that is watched."""
    model: str | None = None
    transcript: Path | None = None
    usage: Spend = Spend()
    waiting: str = ""
    """Why, while it waits for its provider to recover."""


class Row(Struct, eq=False):
    number: int
    """From 1."""
    task: Task
    started: float | None = None
    """By `time.monotonic`."""
    progress: Progress = Progress()
    result: Result | None = None
    branch: str | None = None
    """The one that it was given, if it is isolated."""
    exhausted: str | None = None
    """The account whose cap stopped it."""
    notes: tuple[str, ...] = ()
    """For its result, however it ends."""

    @property
    def name(self) -> str:
        return f"{self.task.agent or self.task.harness or 'agent'} {self.number}"

    @property
    def elapsed_ms(self) -> int:
        if self.result:
            return self.result.duration_ms
        return 0 if self.started is None else round((time.monotonic() - self.started) * 1000)

    def cut_short(self, status: Status, error: str) -> Result:
        """Its result, from what it has reported."""
        saved = (f"If it changed anything, that is being saved on a new branch, {self.branch}.",)
        return Result(
            notes=saved if self.branch else (),
            status=status,
            error=error,
            answer=self.progress.said,
            usage=self.progress.usage,
            transcript=self.progress.transcript,
            model=self.progress.model,
            duration_ms=self.elapsed_ms,
        )


class Batch:
    def __init__(self, rows: Iterable[Row], concurrency: int, limits: Limits | None = None) -> None:
        """`limits` hold for all the tasks together."""
        self.rows, self.concurrency, self.limits = list(rows), concurrency, limits or Limits()
        self.seconds_used = 0.0
        """Of `limits.max_time`, before this run."""
        self.watched = False
        """Set it before the run, for `Progress.output`."""
        self.stalled = False
        """Nobody is there to work on it, for now."""
        self._views: list[Callable[[Row], None]] = []
        self.keep: Callable[[Row], None] = lambda row: None
        """Hears of each start, transcript and result before any view. Raising ends the run."""

    @property
    def out_of_time(self) -> tuple[Status, str]:
        return "limit", f"The run reached --max-time {self.limits.max_time:g}s"

    def subscribe(self, view: Callable[[Row], None]) -> None:
        """It hears when a row starts, reports or gets a result. The result of a task that was
        stopped comes again once its process has ended, with all that it spent and saved."""
        self._views.append(view)

    def only(self, rows: Iterable[Row]) -> "Batch":
        """Some of its rows, to run on their own under the same views."""
        part = copy.copy(self)
        part.rows = list(rows)
        return part

    def start(self, row: Row) -> None:
        row.started = time.monotonic()
        self.keep(row)
        self._changed(row)

    def report(self, row: Row, progress: Progress) -> None:
        if not row.result:
            known, row.progress = row.progress.transcript, progress
            if progress.transcript and not known:
                self.keep(row)
            self._changed(row)

    def settle(self, row: Row, result: Result) -> None:
        notes = tuple(dict.fromkeys((*result.notes, *row.notes)))
        row.result, row.progress = replace(result, notes=notes), _NOTHING
        self.keep(row)
        self._changed(row)

    def abandon(self, status: Status, why: str) -> None:
        """Give a result to every row that has none."""
        for row in self.rows:
            if not row.result:
                error = f"{NOT_STARTED}. {why}" if row.started is None else why
                self.settle(row, row.cut_short(status, error))

    def _changed(self, row: Row) -> None:
        for view in list(self._views):
            try:
                view(row)
            except Exception as error:  # a fault in showing the work must not end it
                self._views.remove(view)
                debuglog.record(error)


_NOTHING = Progress()


def left_on(branch: str) -> str:
    return f"An earlier attempt left its work on the branch {branch}."
