"""One fanout that runs while its caller looks in now and then."""

import asyncio
from collections import Counter

from dexter.agent.brake import Aborted
from dexter.agent.truncation import MAX_RESULT_BYTES
from dexter.guard.spend import Spend
from dexter.runtime.lineage import Lineage
from dexter.swarm.batch import Batch, Row
from dexter.swarm.fanout.report import REPORT_VERSION
from dexter.swarm.fanout.saved import SavedRun
from dexter.swarm.scheduler import Swarm
from dexter.swarm.summary import summary
from dexter.system import jsontext
from dexter.system.failures import explained
from dexter.system.jsontext import JsonObject


class ServedRun:
    def __init__(self, saved: SavedRun, batch: Batch, swarm: Swarm, lineage: Lineage) -> None:
        self._saved, self._batch = saved, batch
        self._error: str | None = None
        batch.keep = saved.keep
        self._work = asyncio.create_task(swarm.run(batch, lineage))
        self._whole = asyncio.create_task(self._see_through(swarm))

    @property
    def ended(self) -> bool:
        """Every task's process has left, so the results are final."""
        return self._whole.done()

    def cancel(self) -> None:
        if not self._work.cancelling():
            self._work.cancel()

    async def wait(self, seconds: float | None) -> None:
        """To stop waiting does not stop the run."""
        await asyncio.wait([self._whole], timeout=seconds)

    def outline(self) -> JsonObject:
        rows = self._batch.rows
        spend = sum(((row.result or row.progress).usage for row in rows), Spend())
        return {
            "version": REPORT_VERSION,
            "run": self._saved.id,
            "ended": self.ended,
            "counts": dict(Counter(map(_status, rows))),
            "cost": spend.cost,
            "tokens": spend.tokens,
        } | ({"error": self._error} if self._error else {})

    def page(self, first: int) -> JsonObject:
        """As many tasks as a tool's result should hold, and at least one. No answer is cut."""
        tasks: list[JsonObject] = []
        room = MAX_RESULT_BYTES
        for row in self._batch.rows[first - 1 :]:
            so_far = {"status": _status(row), "activity": row.progress.activity}
            task = {"number": row.number} | (summary(row) if row.result else so_far)
            if (room := room - len(jsontext.encode(task))) < 0 and tasks:
                return self.outline() | {"tasks": tasks, "next": row.number}
            tasks.append(task)
        return self.outline() | {"tasks": tasks, "next": None}

    async def _see_through(self, swarm: Swarm) -> None:
        await asyncio.wait([self._work])
        try:
            if self._work.cancelled():  # perhaps before it began
                self._batch.abandon("aborted", str(Aborted()))
            else:
                self._work.result()
        except Exception as error:
            self._error = explained(error)
        await swarm.idle()
        self._saved.close()


def _status(row: Row) -> str:
    if row.result:
        return row.result.status
    return "waiting" if row.started is None else "running"
