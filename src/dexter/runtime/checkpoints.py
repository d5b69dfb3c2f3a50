"""When snapshots are taken: around each prompt's changes, and before a risky call.

The `rewind` package loads with the first of them, which is after the first request.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from dexter.agent import events
from dexter.agent.session.log import SessionLog
from dexter.ai.messages import UserMessage
from dexter.guard.places import Places
from dexter.runtime.bus import Bus
from dexter.system.errors import DexterError, sentence
from dexter.system.text import one_line

if TYPE_CHECKING:
    from dexter.rewind.history import Moment
    from dexter.rewind.store import Store

CLOSING_SECONDS = 10
CLOCK_SLACK_SECONDS = 0.1
"""A file that changed this close to a call counts as changed by it."""


class Checkpoints:
    def __init__(
        self,
        log: SessionLog,
        places: Places,
        environment: Callable[[], Mapping[str, str]],
        bus: Bus,
        *,
        enabled: bool,
    ) -> None:
        self._log, self._places, self._environment, self._bus = log, places, environment, bus
        self.enabled = enabled
        self._refused = self._told_of_size = False
        self._turn = asyncio.Lock()
        self._ending: asyncio.Task[None] | None = None
        self._latest: str | None = None
        """The run's latest snapshot."""
        self._due = False
        """A prompt has come since then, so the next change needs a snapshot first."""
        self._failed = False
        self._calls = 0
        self._idle: list[tuple[float, float]] = []
        """When, since that snapshot, no call that changes files was running."""
        self._idle_since = math.inf

    @asynccontextmanager
    async def during_run(self) -> AsyncIterator[None]:
        self._due, self._failed = True, False
        unsubscribe = self._bus.subscribe(self._on_event)
        try:
            yield
        finally:
            unsubscribe()
            if self._latest and not self._ending:
                self._ending = asyncio.create_task(self._end_run())
                await self._settled()

    async def before_change(self, *, risky: bool) -> bool:
        """A call that may change files is about to run. Says whether this had to wait."""
        self._calls += 1
        if not self.enabled or self._failed:
            return False
        if must_wait := risky or self._due or self._turn.locked():
            await self._settled()
            async with self._turn:
                if (risky or self._due) and not self._failed:
                    await self._take("between" if self._latest else "before")
                    self._due = False
        until = time.time() - CLOCK_SLACK_SECONDS
        if self._idle_since < until:
            self._idle.append((self._idle_since, until))
        self._idle_since = math.inf
        return must_wait

    def after_change(self) -> None:
        """That call has ended."""
        self._calls -= 1
        if not self._calls:
            self._idle_since = min(self._idle_since, time.time() + CLOCK_SLACK_SECONDS)

    async def store(self) -> "Store":
        """The project's snapshots, once the last run's are all there."""
        await self._settled()
        return self._new_store()

    async def close(self) -> None:
        if ending := self._ending:
            with suppress(TimeoutError):
                await asyncio.wait_for(ending, CLOSING_SECONDS)

    def _on_event(self, event: events.Event) -> None:
        if isinstance(event, events.MessageEnd) and isinstance(event.message, UserMessage):
            self._due = True  # what the user says during a run is a point to go back to as well

    async def _settled(self) -> None:
        """The last snapshot of a run goes on if its waiter is cancelled."""
        if self._ending:
            await asyncio.shield(self._ending)

    async def _end_run(self) -> None:
        try:
            await self._take("after")
        except DexterError as error:  # the session file cannot be written
            self._bus.warn(str(error))
        finally:
            self._latest = self._ending = None

    def _new_store(self) -> "Store":
        from dexter.rewind.store import Store

        return Store(self._places, self._environment(), self._log.path)

    async def _take(self, moment: "Moment") -> None:
        from dexter.rewind import capture, history, retention
        from dexter.rewind.store import Refused

        snapshot = None
        try:
            if not self._refused:
                store = self._new_store()
                async with store.held():
                    idle = [*self._idle, (self._idle_since, math.inf)]
                    taken = await capture.take(store, self._latest, idle)
                    snapshot = taken.snapshot.id
                    self._tell_of_size(taken.too_large, capture.MAX_FILE_BYTES)
                    if moment == "after":
                        await retention.trim(store)
        except (DexterError, OSError) as error:
            self._refused = not snapshot and isinstance(error, Refused)
            lead = "Old snapshots could not be removed"
            if not snapshot:
                what = "changes from here on" if self._refused else "this prompt's changes"
                lead = f"No snapshot was taken, so /rewind cannot undo {what}"
            self._bus.warn(sentence(f"{lead}: {one_line(str(error), 500)}"))
        self._log.append(history.checkpoint(moment, snapshot))
        self._latest, self._failed = snapshot, not snapshot and moment != "after"
        self._idle, self._idle_since = [], math.inf

    def _tell_of_size(self, paths: list[str], limit: int) -> None:
        if paths and not self._told_of_size:
            self._told_of_size = True
            more = f" and {len(paths) - 1} more" * (len(paths) > 1)
            names = one_line(min(paths)) + more
            self._bus.warn(f"/rewind does not cover files over {limit >> 20} MB: {names}.")
