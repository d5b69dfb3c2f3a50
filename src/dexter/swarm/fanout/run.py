"""One sitting of a run: on this machine, or by the agent whose command this is."""

import os
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from dexter.ai.transport import Transport
from dexter.guard.ledger import Ledger
from dexter.guard.limits import Limits
from dexter.guard.spend import Spend
from dexter.runtime.lineage import Lineage
from dexter.runtime.loading import find_project
from dexter.runtime.nesting import Address
from dexter.runtime.settings import Settings, load_settings
from dexter.runtime.ui import UI
from dexter.swarm.batch import Batch, Row, left_on
from dexter.swarm.fanout.casting import directory_of, task_of
from dexter.swarm.fanout.entries import blamed
from dexter.swarm.fanout.saved import SavedRun
from dexter.swarm.fanout.vetting import Vetting
from dexter.swarm.open_files import allow_open_files
from dexter.swarm.roles import Roles
from dexter.swarm.scheduler import Swarm
from dexter.system.errors import DexterError, InputError
from dexter.system.forks import Forks

Warn = Callable[[str], None]


class Here:
    """Its tasks are at depth 0, under the run's own ledger."""

    def __init__(self, saved: SavedRun, forks: Forks, warn: Warn) -> None:
        self._saved, self._forks, self._warn = saved, forks, warn
        cwd = Path(saved.options.cwd or ".")
        self.settings = load_settings(find_project(cwd, saved.options.approve).folder)
        caps = _less(self.settings.subagents.bounded(saved.options.limits), saved.spent_above)
        self._ledger = Ledger.at(saved.ledger_path, caps, cwd)
        self._lineage = Lineage()

    async def prepare(self) -> Batch:
        """Raises `InputError` if any unfinished task is invalid."""
        saved, rows, transport = self._saved, [], Transport()
        vetting, shipped = Vetting(saved.options, transport, self._warn), None
        try:
            for number, entry in enumerate(saved.entries, 1):
                if result := saved.done.get(number):
                    shipped = shipped or Roles(None, self._warn)
                    rows.append(Row(number, task_of(entry, saved.options, shipped), result=result))
                else:
                    rows.append(Row(number, await vetting.task(number, entry, self._ledger)))
        finally:
            await transport.close()
        await _note_earlier_work(saved, rows)
        self._lineage = Lineage(keys=vetting.keys)
        batch = Batch(
            rows, await self._make_way(rows), Limits(max_time=saved.options.limits.max_time)
        )
        batch.keep, batch.seconds_used = saved.keep, saved.seconds
        saved.begin(handed_over=False)
        return batch

    async def run(self, batch: Batch) -> None:
        swarm = Swarm(self._ledger, UI(), self._warn, batch.concurrency, self._forks)
        try:
            await swarm.run(batch, self._lineage)
        finally:
            await swarm.close()

    def spend(self, batch: Batch) -> Spend:
        """Of all sittings."""
        return self._saved.spent_above + _on_ledger(self._ledger)

    async def _make_way(self, rows: list[Row]) -> int:
        """Returns how many may run at once."""
        wanted = self._saved.concurrency or self.settings.subagents.concurrency
        allow_open_files(min(wanted, len(rows) - len(self._saved.done)))
        return wanted


class Above:
    """Its tasks are subagents of that agent, which applies their roles and its own bounds."""

    def __init__(self, saved: SavedRun, address: Address, warn: Warn) -> None:
        if saved.options._cluster:
            raise InputError(f"The run {saved.id} is on a cluster; ask the user to resume it.")
        self._saved, self._address, self._warn = saved, address, warn
        self.settings = Settings()
        ledger = Ledger.at(saved.ledger_path, Limits(), Path())
        self._before = saved.spent_above + _on_ledger(ledger)

    async def prepare(self) -> Batch:
        saved, rows, roles = self._saved, [], Roles(None, self._warn)
        for number, entry in enumerate(saved.entries, 1):
            result, cwd = saved.done.get(number), directory_of(entry, saved.options)
            if not result and not os.path.isdir(cwd):
                with blamed(number, "cwd"):
                    raise InputError(f"{cwd} is not a directory; name one that exists.")
            rows.append(Row(number, task_of(entry, saved.options, roles), result=result))
        await _note_earlier_work(saved, rows)
        caps = _less(saved.options.limits, self._before)
        seconds = caps.max_time and max(caps.max_time - saved.seconds, 0)
        batch = Batch(rows, saved.concurrency or len(rows), replace(caps, max_time=seconds))
        batch.keep = saved.keep
        try:
            saved.begin(handed_over=True)
        except DexterError:
            self._warn("The agent folder cannot be written from here, so there is no --resume.")
        return batch

    async def run(self, batch: Batch) -> None:
        from dexter.swarm.handoff.client import Upstream

        await Upstream(self._address).run(batch)

    def spend(self, batch: Batch) -> Spend:
        rows = (row for row in batch.rows if row.number not in self._saved.done)
        return sum((row.result.usage for row in rows if row.result), self._before)


async def _note_earlier_work(saved: SavedRun, rows: list[Row]) -> None:
    """A task starts afresh on a new branch, and the report would lose sight of the last."""
    for row in rows:
        for branch in () if row.result else saved.branches.get(row.number, ()):
            from dexter.swarm.isolation import tidy

            with blamed(row.number, "isolation"):
                closed = await tidy(branch, row.task)
            if closed.branch:
                row.notes += (left_on(branch),)
            row.notes += closed.notes


def _on_ledger(ledger: Ledger) -> Spend:
    if os.path.exists(ledger.path):
        ledger.refresh()
    return ledger.spend


def _less(caps: Limits, spent: Spend) -> Limits:
    """What is left of them for a ledger that does not know of that spend."""
    return replace(
        caps,
        max_cost=caps.max_cost and max(caps.max_cost - spent.known_cost, 0),
        max_tokens=caps.max_tokens and max(caps.max_tokens - spent.tokens, 0),
    )
