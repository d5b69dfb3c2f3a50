"""Turning a run's outcomes into results, changes and entries in the ledger."""

import time
from pathlib import Path

from msgspec.structs import replace

from dexter.agent.brake import Aborted
from dexter.agent.events import Status
from dexter.agent.result import Result
from dexter.guard.books import ROOT
from dexter.guard.cluster_funds import Bill, ClusterFunds
from dexter.swarm.batch import NOT_STARTED, Batch, Row, left_on
from dexter.swarm.cluster.client.funding import Funder
from dexter.swarm.cluster.messages import Outcome, Shipment
from dexter.swarm.cluster.transfer.courier import Courier, Delivery
from dexter.swarm.cluster.transfer.remote import Missing, RemoteFailed
from dexter.system.errors import DexterError
from dexter.system.paths import Place

Cut = tuple[Status, str]
"""The status and the error of the tasks that a run's end cuts short."""
ABORTED: Cut = "aborted", str(Aborted())


class Intake:
    def __init__(
        self,
        batch: Batch,
        courier: Courier,
        cluster_funds: ClusterFunds,
        funder: Funder,
        *,
        earlier: bool,
    ) -> None:
        """What an `earlier` sitting's run has not done gets no result, since it is run again."""
        self._batch, self._courier, self._cluster_funds = batch, courier, cluster_funds
        self._funder, self._earlier = funder, earlier
        self._done = {row for row in batch.rows if row.result}
        self.cut: Cut | None = None
        self.capped: str | None = None
        """The error of the first task that the run's cap stopped."""

    async def take(self, shipment: Shipment, row: Row, outcome: Outcome) -> None:
        """It can be repeated after a kill at any point. Raises `RemoteFailed`."""
        delivery = await self._received(shipment, row, outcome)
        result = delivery.result
        bill = Bill(outcome.spend, outcome.charged, outcome.lost, result.model, delivery.ledger)
        self._cluster_funds.book(outcome.number, bill)
        if row in self._done:
            return
        result = replace(result, usage=outcome.spend + self._cluster_funds.estimate(outcome.lost))
        exhausted = None
        if result.status == "aborted":
            status, why = self.cut or ABORTED
            error = why if outcome.attempts else f"{NOT_STARTED}. {why}"
            result = replace(result, status=status, error=error)
        elif result.status == "limit" and outcome.exhausted:
            exhausted, flag = self._funder.tight or (ROOT, "")
            if flag:  # the worker names the lowest cap, which need not be the one that is used up
                result = replace(result, error=f"The next request could pass {flag}")
            self.capped = self.capped or result.error
        if self._earlier and result.status != "done" and not row.result:
            self._set_aside(row, result)
            return
        if outcome.attempts and row.started is None:
            self._batch.start(row)
        row.exhausted = exhausted
        self._batch.settle(row, result)

    def _set_aside(self, row: Row, result: Result) -> None:
        if result.branch:
            self._batch.keep(replace(row, result=result, started=time.monotonic()))
            row.notes += (left_on(result.branch),)
        row.started = None

    async def _received(self, shipment: Shipment, row: Row, outcome: Outcome) -> Delivery:
        if not outcome.parcel:
            return Delivery(Result(status=outcome.status, error=outcome.error or None), [])
        folder = Path(row.task.session_dir or Place.SUBAGENTS.path / self._cluster_funds.path.stem)
        try:
            return await self._courier.receive(shipment, row.task, outcome.parcel, folder)
        except DexterError as error:
            if isinstance(error, RemoteFailed) and not isinstance(error, Missing):
                raise
            return Delivery(Result(status="failed", error=str(error)), [])
