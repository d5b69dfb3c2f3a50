"""A loop's agents, checks and records as its trail tells of them."""

import asyncio
import itertools
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from weakref import WeakKeyDictionary

from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy.repository import Repository
from dexter.autonomy.trail.entries import (
    AgentEnded,
    AgentStarted,
    CheckEnded,
    CheckStarted,
    Placed,
    Recorded,
)
from dexter.autonomy.trail.folder import Part
from dexter.autonomy.trail.state import AgentNow, CheckNow, Now
from dexter.autonomy.trail.writing import Trail, current, harmless, masked
from dexter.guard.limits import Limits
from dexter.swarm.batch import Row
from dexter.system.coalescer import Coalescer
from dexter.system.errors import InputError
from dexter.system.redaction import redacted

WRITING_CHARS = 16_000
_WHOLE_WORDS = re.compile(r".*\s", re.DOTALL)
_should_fail_for = ContextVar[str | None]("should_fail_for", default=None)


class _Unrecorded(Struct):
    """What one asyncio task has done since its last record."""

    agents: list[int] = []
    checks: list[int] = []
    account: str | None = None
    item: str = ""


class _Activity:
    def __init__(self) -> None:
        self.numbers = itertools.count(1)
        self.agents: dict[int, Callable[[], AgentNow]] = {}
        self.checks: dict[int, Callable[[], CheckNow]] = {}
        self.unrecorded: dict[asyncio.Task[object] | None, _Unrecorded] = {}
        self.changed = Coalescer(self._publish).changed

    @property
    def own(self) -> _Unrecorded:
        """Items that are worked on side by side have a task each."""
        return self.unrecorded.setdefault(asyncio.current_task(), _Unrecorded())

    def _publish(self) -> None:
        with harmless():
            if (trail := current()).is_open:
                agents = tuple(now() for now in self.agents.values())
                checks = tuple(now() for now in self.checks.values())
                trail.replace(Part.NOW, masked(Now(agents=agents, checks=checks)))


_activities = WeakKeyDictionary[Trail, _Activity]()


def _activity() -> _Activity:
    trail = current()
    return _activities.setdefault(trail, _Activity()) if trail.is_open else _Activity()


class TrailedAgent:
    def __init__(self, row: Row, stage: str, item: str, account: str) -> None:
        """Agents with the same `account` work towards the same record."""
        self._activity, self._row = _activity(), row
        self.number = next(self._activity.numbers)
        self._start: AgentStarted | None = AgentStarted(agent=self.number, stage=stage, item=item)
        self._activity.own.agents.append(self.number)
        self._activity.own.account, self._activity.own.item = account, item

    def on_change(self, row: Row) -> None:
        """Its start is told once its transcript is known."""
        if row.progress.model:
            self._introduce(row.progress.model, row.progress.transcript)
            self._activity.agents[self.number] = self._now
            self._activity.changed()

    def end(self) -> None:
        result = self._row.result or self._row.cut_short("aborted", "It was interrupted")
        self._introduce(result.model, result.transcript)
        ended = AgentEnded(
            agent=self.number,
            status=result.status,
            error=result.error,
            usage=result.usage,
            duration_ms=result.duration_ms,
        )
        current().add(ended)
        if self._activity.agents.pop(self.number, None):
            self._activity.changed()

    def _introduce(self, model: str | None, transcript: Path | None) -> None:
        if start := self._start:
            self._start = None
            current().add(replace(start, model=model, transcript=transcript and str(transcript)))

    def _now(self) -> AgentNow:
        progress = self._row.progress
        said = progress.said[-2 * WRITING_CHARS :] if progress.activity == "writing" else ""
        return AgentNow(
            agent=self.number,
            activity=progress.activity,
            writing=redacted(said)[-WRITING_CHARS:],  # masking needs to see across the cut
            waiting=progress.waiting,
            usage=progress.usage,
        )


class TrailedCheck:
    def __init__(self, command: str, output: Callable[[], str]) -> None:
        """`output` gives its masked end so far."""
        self._activity, self._output, self._started = _activity(), output, time.monotonic()
        self._number = next(self._activity.numbers)
        self._activity.own.checks.append(self._number)
        item, lacking = self._activity.own.item, _should_fail_for.get()
        current().add(
            CheckStarted(check=self._number, command=command, item=item, should_fail_for=lacking)
        )

    def on_output(self) -> None:
        self._activity.checks[self._number] = self._now
        self._activity.changed()

    def end(self, code: int | None) -> None:
        took = round((time.monotonic() - self._started) * 1000)
        output = self._output()
        current().add(CheckEnded(check=self._number, code=code, output=output, duration_ms=took))
        if self._activity.checks.pop(self._number, None):
            self._activity.changed()

    def _now(self) -> CheckNow:
        """Half a secret would not be masked."""
        whole = _WHOLE_WORDS.match(self._output())
        return CheckNow(check=self._number, output=whole[0] if whole else "")


@contextmanager
def should_fail_for(item: str) -> Iterator[None]:
    """The checks that this task runs meanwhile lack that item's work."""
    token = _should_fail_for.set(item)
    try:
        yield
    finally:
        _should_fail_for.reset(token)


def require_meant(run: str, branch: str | None = None) -> None:
    """A command finds its own run, by the goal and the branch. Another would have other caps."""
    if not (trail := current().summary) or trail.placed or not (meant := trail.opened.resumes):
        return
    if run != meant.run or branch not in (None, meant.branch):
        other = f"go on with {branch}" if run == meant.run else "take up or begin another run"
        raise InputError(
            f"With the goal and the branch that are here now, that would {other}. To resume, jump "
            f"to {meant.branch} on the timeline, and leave its goal as it was."
        )


def place(
    repository: Repository,
    branch: str,
    run: str | None = None,
    ledger: Path | None = None,
    caps: Limits | None = None,
) -> None:
    """Only the first call counts, since later ones are for the worktrees of single items."""
    if (summary := current().summary) and not summary.placed:
        placed = Placed(
            run=run,
            checkout=str(repository.checkout),
            repository=str(repository.shared),
            branch=branch,
            ledger=str(ledger) if ledger else None,
            caps=caps or Limits(),
        )
        current().add(placed)


def recorded(commit: str, subject: str) -> None:
    """It takes what this task has done, and what earlier tries at the same item did."""
    activity, task = _activity(), asyncio.current_task()
    account, agents, checks = activity.own.account, [], []
    for other, done in list(activity.unrecorded.items()):
        if other is task or (account and done.account == account):
            del activity.unrecorded[other]
            agents += done.agents
            checks += done.checks
    by, tried = tuple(sorted(agents)), tuple(sorted(checks))
    current().add(Recorded(commit=commit, subject=subject, agents=by, checks=tried))
