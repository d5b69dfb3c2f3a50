"""Showing a call's subagents while they work."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakSet

from dexter.agent.tool import ToolContext
from dexter.extensions.subagents.progress import as_details
from dexter.runtime.extension_api import ExtensionAPI
from dexter.swarm.batch import Batch, Row
from dexter.swarm.crew import Crew
from dexter.swarm.ending import ending
from dexter.swarm.panes import PANES
from dexter.system.coalescer import Coalescer

_with_panes: WeakSet[Crew] = WeakSet()


@contextmanager
def watched(batch: Batch, api: ExtensionAPI, context: ToolContext) -> Iterator[None]:
    def changed(row: Row) -> None:
        if not live:
            return
        if row.result and row not in ended and not api.ui.interactive:
            ended.add(row)
            api.notify(f"  {ending(row)}")
        table.changed()

    def publish() -> None:
        context.update("\n".join(map(_line, batch.rows)), as_details(batch.rows))

    ended: set[Row] = set()
    live, table = True, Coalescer(publish)
    batch.subscribe(changed)
    table.changed()
    try:
        yield
    finally:
        live = False
        table.flush()


def show_in_panes(batch: Batch, api: ExtensionAPI, crew: Crew) -> None:
    if api.is_child or crew.parent.cluster:  # workers send no output to show
        return
    if crew not in _with_panes:
        _with_panes.add(crew)
        crew.parent.on_close(PANES.close)
    at_terminal = api.ui.interactive and os.isatty(0)
    PANES.show(batch, crew.settings.tmux, may_detach=at_terminal, tell=api.notify)


def _line(row: Row) -> str:
    doing = "queued" if row.started is None else row.progress.activity or "starting"
    return f"{row.name}: {row.result.status if row.result else doing}"
