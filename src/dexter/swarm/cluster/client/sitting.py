"""One run on a cluster, as its client sees it through: from the push to the removal of its refs.

The order is what makes a kill safe: the ticket, the push, the start without funds, the reservation,
and only then the funds. So a run that the server does not have has spent at most what is reserved.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import closing, suppress

from msgspec import Struct

from dexter.guard.cluster_funds import ClusterFunds
from dexter.swarm.batch import Batch, Row
from dexter.swarm.cluster.client.funding import Funder
from dexter.swarm.cluster.client.gateway import Gateway
from dexter.swarm.cluster.client.intake import ABORTED, Cut, Intake
from dexter.swarm.cluster.client.tickets import Ticket
from dexter.swarm.cluster.client.watching import Watcher
from dexter.swarm.cluster.connection import Gone
from dexter.swarm.cluster.handle import Run
from dexter.swarm.cluster.messages import Opened, Outcome, Plan, Shipment, Standing
from dexter.swarm.cluster.transfer.courier import Courier
from dexter.system.errors import DexterError

STOP_SECONDS = 20
"""How long a stopped run is waited for. A dead worker is found out within that."""
LAST_WORD_SECONDS = 3
REMOVAL_SECONDS = 20
_BACKLOG = 256
_UNTETHERED = "The run was stopped, since it had not heard from this machine for a minute"


class Setup(Struct, frozen=True, kw_only=True):
    gateway: Gateway
    courier: Courier
    ticket: Ticket
    cluster_funds: ClusterFunds
    batch: Batch
    rows: list[Row]
    """In the order of the shipment."""
    tell: Callable[[str], None]
    patience: float | None
    """Seconds for which nobody may answer."""


class Sitting:
    def __init__(self, setup: Setup, launch: Callable[[], Awaitable[Plan]] | None) -> None:
        """`launch` pushes the shipment. Without it, this attaches to the ticket's run."""
        self._setup, self._launch = setup, launch
        self._ticket, self._cluster_funds, batch = setup.ticket, setup.cluster_funds, setup.batch
        self._tethered = not self._ticket.facts.resumable
        self._run = Run(setup.gateway.client, self._ticket.run)
        self._watcher = Watcher(self._run, batch, setup.rows)
        self._funder = Funder(self._run, self._cluster_funds)
        self._intake = Intake(
            batch, setup.courier, self._cluster_funds, self._funder, earlier=not launch
        )
        self._stopping, self._standing = asyncio.Event(), Standing()
        self._opened = self._heard_out = False

    @property
    def cut(self) -> Cut:
        """For the tasks that have no result, once it is over."""
        if cut := self._intake.cut:
            return cut
        if self._intake.capped:
            return "limit", self._intake.capped
        return ("failed", self._run.mishap) if self._run.mishap else ABORTED

    @property
    def is_over(self) -> bool:
        """If not, tasks of it may still be at work."""
        return self._ticket.facts.shipment is None

    def stop(self, cut: Cut) -> None:
        if not self._stopping.is_set():
            self._intake.cut = cut
            self._stopping.set()

    async def see_through(self) -> None:
        """Do not cancel it; `stop` ends it within a bounded time."""
        work = asyncio.create_task(self._work())
        stopping = asyncio.create_task(self._stopping.wait())
        with closing(self._ticket), closing(self._cluster_funds):
            try:
                await asyncio.wait([work, stopping], return_when=asyncio.FIRST_COMPLETED)
                if self._ticket.facts.shipment and not self._heard_out:
                    await self._call_back(work)
            finally:
                stopping.cancel()
                work.cancel()
                await asyncio.wait([work])
                await self._clear_up()
        if not work.cancelled():
            work.result()

    async def _work(self) -> None:
        setup = self._setup
        plan = await self._launch() if self._launch else None
        if plan:
            self._ticket.note(shipment=plan.shipment)
        if not (shipment := self._ticket.facts.shipment):
            return
        try:
            async with asyncio.TaskGroup() as group:
                aides = [group.create_task(self._mind_presence())]
                if plan:
                    await Run.start(setup.gateway.client, plan)
                aides += map(group.create_task, await self._provide())
                outcomes = asyncio.Queue[Outcome | None](_BACKLOG)
                group.create_task(self._read(outcomes))
                await self._take_in(shipment, outcomes)
                for aide in aides:
                    aide.cancel()
        except ExceptionGroup as failures:
            if not isinstance(error := failures.exceptions[0], Gone):
                raise error from None
            self._heard_out, self._standing = True, Standing(charged=self._cluster_funds.funded)
            self._intake.cut = self._intake.cut or ("failed", str(error))
            funds = ", so what it was allowed to spend counts as spent" * bool(
                self._cluster_funds.funded
            )
            if funds or plan:
                setup.tell(f"Temporal no longer has the run{funds}.")

    async def _provide(self) -> list[Coroutine[None, None, None]]:
        """Fund it, and give what must go on beside it."""
        cluster_funds, run = self._cluster_funds, self._run
        key = self._setup.courier.key_of(run.name)
        if self._stopping.is_set():  # the first word of that may have come before the start
            await run.stop()
        elif not self._launch and (await run.standing()).halt:
            pass
        elif self._tethered:
            funding = [self._funder.serve()] if cluster_funds.caps_spend else []
            return [*funding, run.tether(), self._watcher.watch_tasks(key)]
        elif cluster_funds.caps_spend:
            same = self._ticket.facts.capped == cluster_funds.units
            if same and (room := cluster_funds.take_all()) is not None:
                await run.fund(cluster_funds.bounded(room), final=True)
            else:  # it cannot be held to a lower cap, so its tasks go to a new run
                self.stop(ABORTED)
        return [self._watcher.watch_tasks(key)]

    async def _mind_presence(self) -> None:
        setup = self._setup
        why = await self._watcher.watch_presence(setup.gateway.address, setup.tell, setup.patience)
        self.stop(("failed", why))

    async def _read(self, outcomes: asyncio.Queue[Outcome | None]) -> None:
        rows = enumerate(self._setup.rows)
        known = {n for n, row in rows if _is_done(row) and self._cluster_funds.has_booked(n)}
        async for news in self._run.follow(known):
            if isinstance(news, Opened):
                self._opened = True
                self._watcher.opened(news.number)
            elif isinstance(news, Standing):
                self._funder.hear(news)
                self._intake.cut = self._intake.cut or self._cut_at(news)
            else:
                self._watcher.ended(news.number)
                await outcomes.put(news)
        self._standing = await self._run.standing()
        await outcomes.put(None)

    async def _take_in(self, shipment: Shipment, outcomes: asyncio.Queue[Outcome | None]) -> None:
        while not self._heard_out:
            some = [await outcomes.get(), *(outcomes.get_nowait() for _ in range(outcomes.qsize()))]
            parcels = [outcome.parcel for outcome in some if outcome and outcome.parcel]
            await self._setup.courier.prefetch(shipment, parcels)
            for outcome in filter(None, some):
                await self._intake.take(shipment, self._setup.rows[outcome.number], outcome)
            self._heard_out = some[-1] is None

    def _cut_at(self, standing: Standing) -> Cut | None:
        if standing.halt == "time" and self._setup.batch.limits.max_time is not None:
            return self._setup.batch.out_of_time
        return ("failed", _UNTETHERED) if standing.halt == "untethered" else None

    async def _call_back(self, work: asyncio.Task[None]) -> None:
        """Stop the run, and wait a while for what its tasks have spent and saved."""
        standing, away = None, bool(self._watcher.absence)
        with suppress(TimeoutError, DexterError):
            async with asyncio.timeout(LAST_WORD_SECONDS if away else STOP_SECONDS):
                await self._run.stop()
                await asyncio.wait([work])
        if self._heard_out:
            return
        with suppress(TimeoutError, DexterError):
            async with asyncio.timeout(LAST_WORD_SECONDS):
                standing = await self._run.standing()
        stopped = standing is not None and standing.halt not in (None, "cap")
        # Just after the stop, a lease may still be on its way into the standing.
        known = standing if stopped and not work.done() else None
        self._standing = known or Standing(charged=self._cluster_funds.funded)
        if known and self._launch and not self._opened:
            self._heard_out = True
            return
        if not stopped:
            what = "Temporal could not be reached, so the run may go on"
            what += " for a minute" if self._tethered else ""
        else:
            what = "The run is stopped, but not every worker has been heard from"
        funds = " What it may have spent counts as spent." * bool(self._standing.charged)
        later = "" if self._tethered else " A resume takes in the rest."
        self._setup.tell(f"{what}.{funds}{later}")

    async def _clear_up(self) -> None:
        """A run that can be resumed keeps its refs until all its parcels have been taken in."""
        ticket, setup, shipped = self._ticket, self._setup, self._ticket.facts.shipment
        if shipped and self._cluster_funds.funded:
            self._cluster_funds.wind_up(self._standing.charged)
        if shipped and not (self._heard_out or self._tethered):
            return
        ticket.note(resumable=False, shipment=None)
        try:
            async with asyncio.timeout(REMOVAL_SECONDS):
                await setup.courier.remove(ticket.run)
                ticket.discard()
                await setup.gateway.sweep(setup.courier)
        except (TimeoutError, DexterError):
            if shipped:
                setup.tell(f"Refs are left on {ticket.facts.url}; the next run removes them.")


def _is_done(row: Row) -> bool:
    return row.result is not None and row.result.status == "done"
