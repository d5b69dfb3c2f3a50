"""Doing one task, in this process."""

import time
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent import events
from dexter.agent.result import Result
from dexter.runtime.assembly import open_descendant
from dexter.runtime.lineage import Lineage
from dexter.runtime.parent import Parent
from dexter.runtime.ui import UI
from dexter.swarm.protocol import Settled
from dexter.swarm.reporter import Reporter
from dexter.swarm.task import Task


class Audience(Struct, frozen=True):
    ui: UI
    on_event: events.Listener
    reporter: Reporter
    on_settled: Callable[[Settled], None]
    """Hears of the end as soon as it is certain, which can be before the session has shut down."""


async def perform(task: Task, lineage: Lineage, branch: str | None, audience: Audience) -> None:
    """The task's role has been applied. Raises `InputError` if it is invalid."""
    started = time.monotonic()

    def timed(settled: Settled) -> None:
        result = replace(settled.result, duration_ms=round((time.monotonic() - started) * 1000))
        audience.on_settled(replace(settled, result=result))

    if branch is None:
        await _attempt(task, lineage, replace(audience, on_settled=timed))
        return
    from dexter.swarm.isolation import isolated

    ends: list[Settled] = []

    def warn(message: str) -> None:
        audience.on_event(events.Notice(message))

    async with isolated(task, lineage, branch, audience.reporter, warn) as place:
        if place.failure:
            ends.append(Settled(Result(status="failed", error=place.failure)))
        else:
            await _attempt(place.task, place.lineage, replace(audience, on_settled=ends.append))
    timed(replace(ends[0], result=place.completed(ends[0].result)))


async def _attempt(task: Task, lineage: Lineage, audience: Audience) -> None:
    if task.harness:
        from dexter.swarm.lanes import run_lane

        audience.on_settled(Settled(await run_lane(task, lineage, audience.reporter)))
        return
    async with open_descendant(task, lineage, audience.on_event, audience.ui) as session:
        audience.reporter.session = session
        result: Result = await session.prompt(task.prompt, task.files)
        exhausted = Parent(session).ledger.tight_account if result.status == "limit" else None
        audience.on_settled(Settled(result, exhausted))
