"""What a repository's loops tell whoever looks in later: a heartbeat, a log, and their spend."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from dexter.autonomy.repository import Repository
from dexter.autonomy.run_state import ledgers_of
from dexter.guard import rolling
from dexter.guard.rolling import Charge
from dexter.runtime.feature_settings import RollingCaps
from dexter.system import jsontext, pids, stored
from dexter.system.clock import epoch_ms
from dexter.system.errors import InputError
from dexter.system.files import replace_file
from dexter.system.journal import Journal, read_lines
from dexter.system.paths import Place
from dexter.system.text import one_line, well_formed

T = TypeVar("T", bound=Struct)
BEAT_SECONDS = 5
MAX_LOG_BYTES = 1 << 20
"""Past this, the older half goes."""
_TEXT_CHARS = 600
_HEARTBEAT, _LOG, _WHERE, _BRAKES = "heartbeat.json", "log.jsonl", "repository.json", "brakes.json"
Event = Literal["started", "done", "failed", "blocked", "capped", "paused", "ended"]


class Heartbeat(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    pid: int
    birth: str | None
    """With `pid`, names the process."""
    loop: str
    time: int
    """Epoch milliseconds, as all times here."""
    doing: str
    """Empty once the loop has ended in good order."""

    @property
    def running(self) -> bool:
        return bool(self.doing) and self.birth is not None and pids.birth(self.pid) == self.birth


class Entry(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    time: int
    loop: str
    run: str
    event: str
    """An `Event`, or one of a later version."""
    item: str | None = None
    text: str = ""
    cost: float | None = None
    """With `tokens`, what the run had spent by then. None if a price is unknown."""
    tokens: int = 0


class Brakes(Struct, frozen=True, kw_only=True, rename="camel"):
    """The guards of the latest keepalive run."""

    version: Literal[1] = 1
    caps: RollingCaps | None = None
    """None if there has been no run, so that the settings say."""
    run_cap: str = ""
    """In words, such as `$20`."""
    check: str | None = None
    sandbox: bool = True
    workers: tuple[int, ...] = ()
    """When those of the last hour started."""


class Used(Struct, frozen=True):
    """As the caps count it: a request whose usage is not known counts with its upper bound."""

    cost: float
    tokens: int


class Recent(Struct, frozen=True):
    hour: Used
    day: Used
    workers: int
    """In the last hour."""


class _Where(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    checkout: str
    shared: str


class StatusLog:
    """For the holder of the repository."""

    def __init__(self, repository: Repository, loop: str, run: str) -> None:
        self._repository, self._loop, self._run = repository, loop, run
        self.doing = "working"
        """What the next beat says."""

    def note(
        self, event: Event, text: str, item: str | None, cost: float | None, tokens: int
    ) -> None:
        entry = Entry(
            time=epoch_ms(),
            loop=self._loop,
            run=self._run,
            event=event,
            item=item and one_line(item),
            text=one_line(text, _TEXT_CHARS),
            cost=cost,
            tokens=tokens,
        )
        with closing(Journal(path := self._repository.state / _LOG)) as journal:
            journal.append(entry)
        if path.stat().st_size > MAX_LOG_BYTES:
            replace_file(path, path.read_bytes()[-MAX_LOG_BYTES // 2 :].partition(b"\n")[2])

    @contextmanager
    def beating(self) -> Iterator[None]:
        async def keep_on() -> None:
            while True:
                await asyncio.sleep(BEAT_SECONDS)
                self.beat(self.doing)

        register(self._repository)
        self.beat(self.doing)
        task = asyncio.create_task(keep_on())
        try:
            yield
        finally:
            task.cancel()
            self.beat("")

    def beat(self, doing: str) -> None:
        """A full disk is for the work itself to report."""
        self.doing, pid = doing, os.getpid()
        beat = Heartbeat(
            pid=pid, birth=pids.birth(pid), loop=self._loop, time=epoch_ms(), doing=one_line(doing)
        )
        with suppress(OSError):
            replace_file(self._repository.state / _HEARTBEAT, jsontext.encode(beat) + b"\n")


def register(repository: Repository) -> None:
    """So that `repositories` lists it."""
    names = (well_formed(str(path)) for path in (repository.checkout, repository.shared))
    stored.write(repository.state / _WHERE, _Where(checkout=next(names), shared=next(names)))


def repositories() -> list[Repository]:
    """Every one on which a loop has run here. Its folder may be gone."""
    found = (_read(path, _Where) for path in sorted(Place.LOOPS.path.glob(f"*/{_WHERE}")))
    return [Repository(Path(where.checkout), Path(where.shared)) for where in found if where]


def heartbeat(repository: Repository) -> Heartbeat | None:
    return _read(repository.state / _HEARTBEAT, Heartbeat)


def entries(repository: Repository, most: int) -> list[Entry]:
    """The last few, the oldest first. A torn line is left out."""
    path, found = repository.state / _LOG, []
    for line in read_lines(path) if path.exists() else ():
        with suppress(ValueError, RecursionError):
            found.append(msgspec.json.decode(line, type=Entry))
    return found[max(len(found) - most, 0) :]


def brakes(repository: Repository) -> Brakes:
    """Raises `InputError` if the file is damaged, since a cap depends on it."""
    return stored.read(repository.state / _BRAKES, Brakes)


def keep_brakes(repository: Repository, kept: Brakes) -> None:
    stored.write(repository.state / _BRAKES, kept)


def charges(repository: Repository, but: Path | None = None) -> list[Charge]:
    """Of the last day, by all its loops, `but` for those in that ledger."""
    paths, now = (path for path in ledgers_of(repository) if path != but), epoch_ms()
    return [c for path in paths for c in rolling.charges_in(path, rolling.SECONDS["day"], now)]


def recent(repository: Repository) -> Recent:
    every, now = charges(repository), epoch_ms()
    hour, day = (
        Used(sum(charge.cost for charge in some), sum(charge.tokens for charge in some))
        for some in (rolling.within(every, rolling.SECONDS["hour"], now), every)
    )
    since = now - rolling.SECONDS["hour"] * 1000
    return Recent(hour, day, sum(time >= since for time in brakes(repository).workers))


def _read(path: Path, shape: type[T]) -> T | None:
    try:
        return stored.read(path, shape)
    except InputError:  # also if it is missing
        return None
