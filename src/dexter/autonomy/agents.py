"""Running one fresh agent for a loop, and telling its failures from the run's."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct, structs
from msgspec.structs import replace

from dexter.agent.result import Result
from dexter.autonomy.budget import Budget
from dexter.autonomy.failure import Failure
from dexter.autonomy.pause import Capped, check_not_paused
from dexter.autonomy.repository import Repository
from dexter.autonomy.trail import asking
from dexter.autonomy.trail.activity import TrailedAgent
from dexter.autonomy.voice import Voice
from dexter.guard.books import ROOT
from dexter.guard.ledger import Ledger
from dexter.runtime.lineage import Lineage
from dexter.runtime.options import Options
from dexter.runtime.ui import UI
from dexter.swarm.batch import Batch, Row
from dexter.swarm.questions import Approver
from dexter.swarm.scheduler import Swarm
from dexter.swarm.task import Task
from dexter.system.errors import DexterError
from dexter.system.forks import Forks
from dexter.system.jsontext import JsonObject

if TYPE_CHECKING:
    from dexter.swarm.cluster.client.runner import ClusterRunner

ATTEMPT_SECONDS = 2 * 3600
"""Of work. Waiting for a provider or a person does not count."""
_TICK_SECONDS = 0.5

NewClusterRunner = Callable[[Ledger], "ClusterRunner"]


class BudgetItem(Struct, frozen=True):
    """What an attempt is paid from: a feature, or an entry of a roadmap."""

    name: str
    among: int = 1
    """How many there are, which decides its share."""


class Brief(Struct, frozen=True):
    prompt: str
    item: BudgetItem
    schema: JsonObject | None = None
    model: str | None = None
    capped: Callable[[str, int], None] = lambda cap, until: None
    """Hears of a rolling cap for which it waits, and the epoch millisecond at which that ends."""
    stage: str = ""
    about: str = ""
    """With `stage`, what the trail calls it."""


class Ended(Struct, frozen=True):
    result: Result
    failure: Failure | None
    share_spent: bool = False


class Agents:
    def __init__(
        self,
        repository: Repository,
        options: Options,
        lineage: Lineage,
        budget: Budget,
        forks: Forks,
        voice: Voice,
        *,
        may_ask: bool = False,
        on_cluster: NewClusterRunner | None = None,
    ) -> None:
        """With `may_ask`, calls wait for approval if the process is attended."""
        self._on_cluster = on_cluster
        self._repository, self._budget, self._forks, self._voice = repository, budget, forks, voice
        self._options = replace(options, limits=budget.attempt, api_key=None)
        self._lineage = replace(lineage, patient=True)
        self._warned: set[str] = set()
        self._may_ask, self._asking = may_ask, 0

    async def run(self, brief: Brief, cwd: str, variables: dict[str, str | None]) -> Ended:
        """Returns once nothing of the agent is left. Raises `Paused` at a cap of the run, and
        `DexterError` for what would fail any other attempt too."""
        check_not_paused(self._repository)
        options = replace(self._options, cwd=cwd, schema=brief.schema)
        if brief.model:
            options = replace(options, model=brief.model, thinking=None)
        row = Row(1, Task(brief.prompt, **structs.asdict(options)))
        ledger = self._budget.ledger_for(brief.item.name, brief.item.among)
        trailed = TrailedAgent(row, brief.stage, brief.about, brief.item.name)
        ui, on_cluster = self._ui(trailed.number), self._on_cluster
        swarm = on_cluster(ledger) if on_cluster else Swarm(ledger, ui, self._warn, 1, self._forks)
        batch = Batch([row], 1)
        batch.subscribe(self._view())
        batch.subscribe(trailed.on_change)
        work = asyncio.create_task(swarm.run(batch, replace(self._lineage, variables=variables)))
        try:
            overdue = await self._watch(work, batch, ledger, brief)
        finally:
            work.cancel()
            await asyncio.wait([work])
            await swarm.idle()
            ledger.close()
            trailed.end()
            self._voice.doing("")
        if not overdue:
            work.result()
        assert row.result
        if overdue:
            return Ended(row.result, Failure(f"It worked for {ATTEMPT_SECONDS // 3600} hours"))
        return _judged(row.result, row, self._budget.account)

    async def _watch(
        self, work: asyncio.Task[None], batch: Batch, ledger: Ledger, brief: Brief
    ) -> bool:
        """Until it ends, or has taken too long."""
        worked, last, stall, row = 0.0, time.monotonic(), None, batch.rows[0]
        while not (await asyncio.wait([work], timeout=_TICK_SECONDS))[0]:
            now, before, stall = time.monotonic(), stall, ledger.stall
            if stall and not before:
                brief.capped(stall.cap, stall.until)
            queued = batch.stalled or (self._on_cluster and row.started is None)
            if row.progress.waiting or stall or self._asking or queued:
                check_not_paused(self._repository)
            elif (worked := worked + now - last) > ATTEMPT_SECONDS:
                return True
            last = now
        return False

    def _ui(self, agent: int) -> UI:
        async def ask(title: str, options: Sequence[str]) -> str | None:
            asked = asking.question("approval", title.partition("] ")[2], options, agent=agent)
            self._asking += 1
            try:
                return await asking.answer_to(asked, self._voice.tell)
            finally:
                self._asking -= 1

        return Approver(ask) if self._may_ask and asking.someone_answers() else UI()

    def _view(self) -> Callable[[Row], None]:
        waiting = False

        def show(row: Row) -> None:
            nonlocal waiting
            if row.progress.waiting and not waiting:
                self._voice.tell(
                    f"  Waiting for the provider, which uses no attempt: {row.progress.waiting}"
                )
            waiting = bool(row.progress.waiting)
            self._voice.doing(row.progress.activity)

        return show

    def _warn(self, warning: str) -> None:
        if (text := warning.partition("] ")[2]) not in self._warned:
            self._warned.add(text)
            self._voice.tell(text)


def _judged(result: Result, row: Row, run_account: str) -> Ended:
    error = (result.error or "").rstrip(".")
    if result.status == "done":
        return Ended(result, None)
    if result.status == "limit" and row.exhausted in (ROOT, run_account):
        raise Capped(error)
    if result.status == "limit" and row.exhausted:
        return Ended(result, Failure("It has used its share of the run's cap"), share_spent=True)
    if result.provider_failed or (result.status == "failed" and not result.usage.requests):
        raise DexterError(error)
    return Ended(result, Failure(error))
