"""Showing a call's subagents while they work."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from dexter.agent.tool import ToolContext
from dexter.swarm.batch import Batch, Row
from dexter.swarm.crew import Crew
from dexter.system.coalescer import Coalescer


@asynccontextmanager
async def watched(batch: Batch, crew: Crew, context: ToolContext) -> AsyncIterator[None]:
    def changed(row: Row) -> None:
        if live:
            table.changed()

    live, table = True, Coalescer(lambda: context.update("\n".join(map(_line, batch.rows))))
    batch.subscribe(changed)
    try:
        yield
    finally:
        live = False
        table.flush()


def _line(row: Row) -> str:
    return f"{row.name}: {row.result.status if row.result else row.progress.activity or 'queued'}"
