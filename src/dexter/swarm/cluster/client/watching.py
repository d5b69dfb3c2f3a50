"""What a run's history does not tell: how far its tasks are, and whether anybody is there."""

import asyncio
import itertools
import time
from collections.abc import Callable

from dexter.swarm.batch import Batch, Progress, Row
from dexter.swarm.cluster.handle import Run
from dexter.swarm.cluster.messages import Pulse
from dexter.swarm.cluster.transfer.sealing import unsealed_line
from dexter.system.text import one_line

_ROUND_SECONDS = 1.0
_LOOKS_A_ROUND = 16
"""At tasks under way, and again at those in the queue. Each is a request to the server."""
_QUIET_SECONDS = 2.0


class Watcher:
    def __init__(self, run: Run, batch: Batch, rows: list[Row]) -> None:
        self._run, self._batch, self._rows = run, batch, rows
        self._queued: dict[int, None] = {}
        self._running: dict[int, None] = {}
        self._heard = time.monotonic()
        self.absence = ""
        """Why nothing can happen for now."""

    def opened(self, index: int) -> None:
        self._queued[index], self._heard = None, time.monotonic()

    def ended(self, index: int) -> None:
        self._queued.pop(index, None)
        self._running.pop(index, None)
        self._heard = time.monotonic()

    async def watch_tasks(self, key: bytes) -> None:
        """Until cancelled. Those under way take turns, and the queue is served in order."""
        while True:
            await asyncio.sleep(_ROUND_SECONDS)
            for index in list(itertools.islice(self._running, _LOOKS_A_ROUND)):
                await self._look_at(index, key)
            for index in list(itertools.islice(self._queued, _LOOKS_A_ROUND)):
                if not await self._look_at(index, key):
                    break

    async def watch_presence(
        self, address: str, tell: Callable[[str], None], patience: float | None
    ) -> str:
        """Returns only when nobody has answered for `patience` seconds, and says who."""
        absences = {
            True: "",
            False: f"No worker answers at {address}; start one with "
            f"`dexter worker --cluster {address}`",
            None: f"Temporal does not answer at {address}; start it again",
        }
        while True:
            await asyncio.sleep(_QUIET_SECONDS)
            asked = time.monotonic()
            present = asked - self._heard < _QUIET_SECONDS or await self._run.attended()
            if present or self._heard > asked:
                present, self._heard = True, max(self._heard, asked)
            if (absence := absences[present]) != self.absence:
                tell(f"{absence}. The run waits." if absence else "The run goes on.")
                self.absence, self._batch.stalled = absence, bool(absence)
            if absence and patience is not None and time.monotonic() - self._heard > patience:
                return absence

    async def _look_at(self, index: int, key: bytes) -> bool:
        """False if it is still in the queue."""
        pulse, row = await self._run.progress(index), self._rows[index]
        if index not in self._queued and index not in self._running:
            return True
        if pulse or index in self._running:
            self._queued.pop(index, None)
            self._running.pop(index, None)
            self._running[index] = None
            if row.started is None and not row.result:
                self._batch.start(row)
            self._batch.report(
                row,
                Progress(
                    activity=_doing(pulse, key),
                    model=pulse.model if pulse else row.progress.model,
                    usage=pulse.spend if pulse else row.progress.usage,
                    waiting=one_line(pulse.waiting) if pulse else "",
                ),
            )
        return pulse is not None


def _doing(pulse: Pulse | None, key: bytes) -> str:
    if not pulse:
        return "waiting for a worker"
    return one_line(unsealed_line(key, pulse.activity)) if pulse.activity else "fetching the code"
