"""Running a batch's tasks on the workers of a cluster."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from dexter.guard.cluster_funds import ClusterFunds
from dexter.guard.lease import Amount
from dexter.guard.ledger import Ledger
from dexter.runtime.lineage import ALONE, Lineage, Rights
from dexter.swarm.batch import NOT_STARTED, Batch, Row
from dexter.swarm.cluster.client import tickets
from dexter.swarm.cluster.client.gateway import Gateway
from dexter.swarm.cluster.client.intake import ABORTED
from dexter.swarm.cluster.client.sitting import Setup, Sitting
from dexter.swarm.cluster.client.tickets import Facts, Ticket
from dexter.swarm.cluster.messages import Plan
from dexter.swarm.cluster.transfer.manifest import Terms
from dexter.swarm.task import Task
from dexter.system import debuglog
from dexter.system.clock import epoch_ms
from dexter.system.errors import InputError, LimitReached

_promised = Counter[Path]()
"""By ledger, the subagents that the tasks of this process's runs may yet start."""


class ClusterRunner:
    """Its runs are tethered, unless they have an `owner`."""

    def __init__(
        self,
        gateway: Gateway,
        ledger: Ledger,
        tell: Callable[[str], None],
        *,
        rights: Rights | None = None,
        owner: str | None = None,
        patience: float | None = None,
    ) -> None:
        """`rights` are for tasks that are no subagents. `owner` is the id of a fanout, which has
        the ledger to itself. A run fails once nobody has answered for `patience` seconds."""
        self._gateway, self._ledger, self._tell = gateway, ledger, tell
        self._rights, self._owner, self._patience = rights, owner, patience
        self._sittings: set[asyncio.Task[None]] = set()

    async def run(self, batch: Batch, lineage: Lineage = ALONE) -> None:
        """As `Swarm.run`. But it raises `InputError`, with no result, if they cannot be sent."""
        await self._see_through(batch, lineage, None)

    async def attach(self, batch: Batch, ticket: Ticket) -> None:
        """Follow an earlier process's run to its end. What that leaves undone has no result."""
        await self._see_through(batch, ALONE, ticket)

    async def idle(self) -> None:
        """Until each run has been heard out, or given up."""
        while self._sittings:
            await asyncio.wait(self._sittings)

    async def close(self) -> None:
        await self.idle()

    async def _see_through(self, batch: Batch, lineage: Lineage, earlier: Ticket | None) -> None:
        left = _seconds_left(batch)
        if not earlier and left is not None and left <= 0:
            batch.abandon(*batch.out_of_time)
        if not earlier and all(row.result for row in batch.rows):
            return
        held, sitting = ExitStack(), None
        try:
            if not (sitting := await self._sitting(batch, lineage, earlier, held)):
                return
            self._sittings.add(work := asyncio.create_task(sitting.see_through()))
            work.add_done_callback(partial(self._forget, held))
            if not (await asyncio.wait([work], timeout=left))[0]:
                sitting.stop(batch.out_of_time)
                if not earlier:
                    batch.abandon(*batch.out_of_time)
            await asyncio.shield(work)
        except InputError:
            raise
        except BaseException as error:
            if sitting:
                sitting.stop(ABORTED)
            batch.abandon(*("failed", str(error)) if isinstance(error, Exception) else ABORTED)
            raise
        finally:
            if not sitting:
                held.close()
        if not (earlier and sitting.is_over):
            batch.abandon(*sitting.cut)

    def _forget(self, held: ExitStack, work: asyncio.Task[None]) -> None:
        self._sittings.discard(work)
        held.close()
        if not work.cancelled() and (error := work.exception()):
            debuglog.record(error)  # its caller may have left

    async def _sitting(
        self, batch: Batch, lineage: Lineage, earlier: Ticket | None, held: ExitStack
    ) -> Sitting | None:
        """None if no task may start."""
        ledger, gateway = self._ledger, self._gateway
        rights = lineage.rights or self._rights
        sandbox = rights.sandbox if rights and rights.sandbox.enabled else None
        courier = await gateway.courier(folder_of(batch.rows), sandbox)
        account = ledger.open_account(batch.limits)
        held.callback(ledger.close_account, account)
        if ticket := earlier:
            rows = [batch.rows[number - 1] for number in ticket.facts.numbers]
            cluster_funds = ClusterFunds(ledger, account, ticket.run, ticket.facts.began)
            cluster_funds.recall()
        elif rows := list(self._admitted(batch, account, lineage)):
            run, began = tickets.new_run(self._owner), epoch_ms()
            cluster_funds = ClusterFunds(ledger, account, run, began)
            facts = Facts(
                address=gateway.address,
                url=gateway.url,
                numbers=[row.number for row in rows],
                began=began,
                seconds_used=batch.seconds_used,
                capped=cluster_funds.units,
                resumable=self._owner is not None,
            )
            ticket = Ticket.new(run, facts)
        else:
            return None
        setup = Setup(
            gateway=gateway,
            courier=courier,
            ticket=ticket,
            cluster_funds=cluster_funds,
            batch=batch,
            rows=rows,
            tell=self._tell,
            patience=self._patience,
        )
        return Sitting(setup, None if earlier else partial(self._ship, setup, lineage, held))

    async def _ship(self, setup: Setup, lineage: Lineage, held: ExitStack) -> Plan:
        ledger, cluster_funds, rows = self._ledger, setup.cluster_funds, setup.rows
        depth, deepest = ledger.depth + (lineage.rights is not None), ledger.max_depth
        limits = replace(
            cluster_funds.caps, max_depth=None if math.isinf(deepest) else int(deepest)
        )
        tasks = [row.task for row in rows]
        if depth < deepest and (left := cluster_funds.agents_left) is not None:
            each, more = divmod(held.enter_context(self._promise(left)), len(rows))
            tasks = [_with_agents(task, each + (n < more)) for n, task in enumerate(tasks)]
        rights = lineage.rights or self._rights
        terms = Terms(rights=rights, depth=depth, limits=limits, patient=lineage.patient)
        return Plan(
            await setup.courier.ship(setup.ticket.run, tasks, terms),
            len(tasks),
            setup.batch.concurrency,
            Amount() if cluster_funds.caps_spend else None,
            tethered=self._owner is None,
            seconds=_seconds_left(setup.batch),
            funded_later=True,
        )

    def _admitted(self, batch: Batch, account: str, lineage: Lineage) -> Iterator[Row]:
        for row in (row for row in batch.rows if not row.result):
            try:
                if lineage.rights is not None:
                    self._ledger.hand_over(account, delegated=True)
            except LimitReached as error:
                batch.settle(row, row.cut_short("limit", f"{NOT_STARTED}. {error}"))
            else:
                yield row

    @contextmanager
    def _promise(self, left: int) -> Iterator[int]:
        """A run's part of `--max-agents`, which is shared out since workers cannot count together.
        A tethered run leaves half of what is free to others."""
        free = max(left - _promised[self._ledger.path], 0)
        part = free if self._owner else (free + 1) // 2
        _promised[self._ledger.path] += part
        try:
            yield part
        finally:
            _promised[self._ledger.path] -= part


def folder_of(rows: list[Row]) -> Path:
    """One in the checkout that travels."""
    return Path(next((row for row in rows if not row.result), rows[0]).task.cwd or ".")


def _seconds_left(batch: Batch) -> float | None:
    return batch.limits.max_time and batch.limits.max_time - batch.seconds_used


def _with_agents(task: Task, share: int) -> Task:
    most = share if task.limits.max_agents is None else min(share, task.limits.max_agents)
    return replace(task, limits=replace(task.limits, max_agents=most))
