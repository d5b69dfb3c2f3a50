"""A server's fanouts. All of them share one ledger and one set of slots."""

import asyncio
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from dexter.ai.transport import Transport
from dexter.autonomy.budget import with_default_cap
from dexter.frontends.mcp_server.requests import Start
from dexter.frontends.mcp_server.served import ServedRun
from dexter.guard.ledger import Ledger, new_ledger_path
from dexter.guard.limits import Limits, caps_spend
from dexter.runtime.lineage import Lineage
from dexter.runtime.loading import find_project
from dexter.runtime.options import Options
from dexter.runtime.preflight import Preflight
from dexter.runtime.settings import load_settings
from dexter.runtime.ui import UI
from dexter.swarm.batch import Batch, Row
from dexter.swarm.fanout.casting import directory_of
from dexter.swarm.fanout.entries import Entry, blamed
from dexter.swarm.fanout.run import Warn
from dexter.swarm.fanout.saved import SavedRun
from dexter.swarm.fanout.vetting import Vetting
from dexter.swarm.open_files import allow_open_files
from dexter.swarm.scheduler import Swarm
from dexter.system.errors import InputError, LimitReached
from dexter.system.forks import Forks
from dexter.system.jsontext import JsonObject
from dexter.system.paths import project_folder, project_root
from dexter.system.text import one_line

MAX_UNDER_WAY = 16
_SPENDING = ("max_cost", "max_tokens", "max_time", "max_turns")


class Fanouts:
    def __init__(self, flags: Options, concurrency: int | None, forks: Forks, warn: Warn) -> None:
        self._flags, self._forks, self._warn = flags, forks, warn
        self.cwd = Path(flags.cwd or ".").resolve()
        settings = load_settings(find_project(self.cwd, flags.approve).folder).subagents
        self._caps = settings.bounded(flags.limits)
        self._concurrency = concurrency or settings.concurrency
        allow_open_files(self._concurrency + MAX_UNDER_WAY)
        self.runs: dict[str, ServedRun] = {}
        self._starting = asyncio.Lock()

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger.at(new_ledger_path(), self._caps, self.cwd)

    @cached_property
    def _swarm(self) -> Swarm:
        return Swarm(self._ledger, UI(), self._warn, self._concurrency, self._forks)

    @property
    def budget(self) -> JsonObject | None:
        """None while the default cap is open, since that depends on the model."""
        if not caps_spend(self._caps):
            return None
        spend, caps = self._ledger.spend, self._caps
        used = {"cost": spend.cost, "tokens": spend.tokens}
        return used | {"maxCost": caps.max_cost, "maxTokens": caps.max_tokens}

    def named(self, run: str) -> ServedRun:
        if found := self.runs.get(run.strip().lower()):
            return found
        raise InputError(f"This server has no run {one_line(run, 40)!r}; run_status lists its own.")

    async def start(self, entries: list[Entry], asked: Start) -> ServedRun:
        """Raises `DexterError` before anything is spent."""
        async with self._starting:
            if sum(not run.ended for run in self.runs.values()) >= MAX_UNDER_WAY:
                raise InputError(f"{MAX_UNDER_WAY} runs are under way; wait, or cancel one.")
            transport = Transport()
            try:
                await self._require_budget(transport)
                self._require_bounds(entries)
                flags = self._tightened(asked)
                vetting = Vetting(flags, transport, self._warn)
                capped = Ledger.at(self._ledger.path, flags.limits, self.cwd)
                numbered = enumerate(entries, 1)
                rows = [Row(n, await vetting.task(n, entry, capped)) for n, entry in numbered]
            finally:
                await transport.close()
            at_once = min(asked.concurrency or self._concurrency, self._concurrency)
            caps = Limits(
                max_cost=asked.max_cost, max_tokens=asked.max_tokens, max_time=flags.limits.max_time
            )
            saved = SavedRun.new(entries)
            saved.amend(flags, at_once)
            saved.begin(handed_over=True)
            batch, lineage = Batch(rows, at_once, caps), Lineage(keys=vetting.keys)
            run = self.runs[saved.id] = ServedRun(saved, batch, self._swarm.beside(), lineage)
            return run

    async def close(self) -> None:
        await self._starting.acquire()  # for good, so that no more can start
        for run in self.runs.values():
            run.cancel()
        for run in self.runs.values():
            await run.wait(None)
        await self._forks.close()

    async def _require_budget(self, transport: Transport) -> None:
        if not caps_spend(self._caps):
            flags = self._flags
            project = Preflight(flags, transport, self._warn)
            models = await project.billed(flags.model, flags.api_key)
            self._caps = with_default_cap(self._caps, models)
        try:
            self._ledger.dollars_left()
        except LimitReached as error:
            raise LimitReached(f"{error}, which is the server's cap; tell the user.") from None

    def _require_bounds(self, entries: Sequence[Entry]) -> None:
        """Another project would bring other rules, and another model a price that nobody chose."""
        home = project_root(self.cwd), project_folder(self.cwd)
        if Path.home().resolve().is_relative_to(self.cwd):
            raise InputError(f"{self.cwd} is not a project; the user must start the server in one.")
        for number, entry in enumerate(entries, 1):
            if entry.model and not (self._ledger.caps_cost or caps_spend(self._flags.limits)):
                with blamed(number, "model"):
                    raise InputError("The server has no cap for another model; leave it out.")
            if entry.cwd:
                cwd = Path(os.path.realpath(directory_of(entry, self._flags)))
                inside = cwd.is_relative_to(self.cwd) and os.path.isdir(cwd)
                if not inside or (project_root(cwd), project_folder(cwd)) != home:
                    with blamed(number, "cwd"):
                        raise InputError(
                            f"It is no folder of the project in {self.cwd}; leave it out."
                        )

    def _tightened(self, asked: Start) -> Options:
        pairs = {name: (getattr(self._caps, name), getattr(asked, name)) for name in _SPENDING}
        least = {
            name: min((cap for cap in pair if cap is not None), default=None)
            for name, pair in pairs.items()
        }
        mode = "read-only" if asked.read_only else self._flags.permissions
        return replace(self._flags, limits=replace(self._caps, **least), permissions=mode)
