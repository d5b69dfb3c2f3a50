"""All that a client or a worker does to a run. Each call waits out a server that is away."""

import asyncio
import itertools
import os
import time
from collections.abc import AsyncIterator, Container
from contextlib import suppress
from datetime import timedelta
from typing import TypeVar

import msgspec
from temporalio.client import (
    Client,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
    WorkflowQueryFailedError,
    WorkflowUpdateFailedError,
)
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
from temporalio.service import RPCError

from dexter.guard.lease import Amount
from dexter.swarm.cluster import messages
from dexter.swarm.cluster.connection import RPC_TIMEOUT, Gone, patiently
from dexter.swarm.cluster.following import Follower, News
from dexter.swarm.cluster.messages import Ask, Funding, Grant, Job, Plan, Pulse, Standing

PRESENCE_SECONDS = 6
"""A worker answers within this time, even in place of one that has just died."""
_AGAIN_SECONDS = 0.2
_TETHER_WORDS = 3
"""How often the client speaks within `TETHER_SECONDS`."""

_T = TypeVar("_T")


class Run:
    """Its calls raise `Gone` if the server does not have it, unless they say otherwise."""

    def __init__(self, client: Client, name: str) -> None:
        """Attaches to the run whose shipment has that name."""
        self.name, self._client = name, client
        self._workflow = client.get_workflow_handle(name)
        self._began = time.time()
        self._serials = itertools.count(1)
        self.mishap = ""
        """Once `follow` has ended: why, if an operator or a fault ended the run."""

    @classmethod
    async def start(cls, client: Client, plan: Plan) -> "Run":
        """Attaches, if the run has been started before."""
        run = cls(client, plan.shipment.run)
        with suppress(WorkflowAlreadyStartedError):
            await patiently(
                lambda: client.start_workflow(
                    messages.RUN_WORKFLOW,
                    args=[plan, b""],
                    id=run.name,
                    task_queue=messages.TASK_QUEUE,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    memo={messages.STANDING: Standing(funds=plan.funds or Amount())},
                    rpc_timeout=RPC_TIMEOUT,
                )
            )
        return run

    async def follow(self, known: Container[int] = ()) -> AsyncIterator[News]:
        """From the run's start to its end: each task that is opened, then its one outcome, and
        each new standing. Tasks whose numbers are `known` are left out. A task that is never opened
        was not started, for the last standing's `halt` or for `mishap`."""
        follower = Follower(self._client, self.name, known)
        async for news in follower.news():
            yield news
        self.mishap = follower.mishap
        for outcome in follower.unheard():
            task = self._client.get_workflow_handle(messages.task_id(self.name, outcome.number))
            if self.mishap:  # no run is left to stop it
                with suppress(Gone):
                    await patiently(task.cancel)
            yield outcome

    async def standing(self) -> Standing:
        """As of now, also once the run has ended, in whatever way. One that has ended, or has been
        told to stop, has a `halt`."""
        described = await self._described(self.name)
        memo = described.raw_info.memo.fields[messages.STANDING]
        standing = msgspec.json.decode(memo.data, type=Standing)
        over = described.status != WorkflowExecutionStatus.RUNNING
        if over or described.raw_description.workflow_extended_info.cancel_requested:
            return msgspec.structs.replace(standing, halt=standing.halt or "stopped")
        return standing

    async def ended_at(self) -> float | None:
        """In epoch seconds, by the server's clock. None while it runs."""
        closed = (await self._described(self.name)).close_time
        return closed.timestamp() if closed else None

    async def attended(self) -> bool | None:
        """Whether any worker answers, busy or not. None if the server does not."""
        timeout = timedelta(seconds=PRESENCE_SECONDS)
        with suppress(RPCError, WorkflowQueryFailedError, TimeoutError):
            async with asyncio.timeout(PRESENCE_SECONDS):
                return bool(await self._workflow.query(messages.PRESENT, rpc_timeout=timeout))
        with suppress(RPCError):
            await self._client.service_client.check_health(timeout=timeout)
            return False
        return None

    async def progress(self, number: int) -> Pulse | None:
        """A task's last heartbeat. None unless a worker has it."""
        with suppress(Gone):
            described = await self._described(messages.task_id(self.name, number))
            for attempt in described.raw_description.pending_activities:
                for payload in attempt.heartbeat_details.payloads:
                    return msgspec.json.decode(payload.data, type=Pulse)
        return None

    async def fund(self, total: Amount, *, final: bool) -> None:
        """Raise the funds to `total`. Once they are `final`, attempts stop where they would have
        waited for more. Nothing happens to a run that has ended."""
        await self._signal(messages.FUND, Funding(time.time_ns(), total, final))

    async def reclaim(self) -> Amount:
        """Lower the funds to what is charged or leased, and return that. It waits for a worker."""
        funding = Funding(time.time_ns(), Amount(), final=False)
        try:
            return await self._update(messages.FUND, funding, Amount)
        except (Gone, WorkflowUpdateFailedError):
            return (await self.standing()).charged

    async def tether(self) -> None:
        """Keep a tethered run going, until cancelled. Only on the handle that started it."""
        while True:
            await asyncio.sleep(messages.TETHER_SECONDS / _TETHER_WORDS)
            await self._signal(messages.TETHER, time.time() - self._began)

    async def stop(self) -> None:
        """From when it returns nothing new starts, even if no worker is there. The outcomes of the
        open tasks still follow. Nothing happens to a run that has ended or is gone."""
        with suppress(Gone):
            await patiently(lambda: self._workflow.cancel(rpc_timeout=RPC_TIMEOUT))

    async def lease(
        self, job: Job, *, spent: Amount, kept: Amount, least: Amount, most: Amount
    ) -> Grant:
        """See `Ask`. An attempt uses one handle, asks one thing at a time, and must hold itself to
        `kept` from before the call until the answer. It does not wait for room."""
        ask = Ask(job.number, job.attempt, next(self._serials), spent, kept, least, most)
        while True:
            try:
                return await self._update(messages.LEASE, ask, Grant)
            except Gone:
                pass
            except WorkflowUpdateFailedError as error:
                cause = error.cause
                if isinstance(cause, ApplicationError) and cause.type == messages.LEASE:
                    return msgspec.convert(cause.details[0], Grant)
            if not await self.is_open():  # or else the ask fell between two histories
                return Grant(job.number, Amount(), Amount(), revoked=True)
            await asyncio.sleep(_AGAIN_SECONDS)

    async def is_open(self, number: int | None = None) -> bool:
        """Whether its workflow is running, or that of one of its tasks."""
        name = self.name if number is None else messages.task_id(self.name, number)
        try:
            return (await self._described(name)).status == WorkflowExecutionStatus.RUNNING
        except Gone:
            return False

    async def write_off(self, number: int) -> None:
        """End a task whose workflow is no more. The run ignores this if it has the outcome."""
        why = "Its workflow was terminated in Temporal, or failed"
        await self._signal(messages.ENDED, messages.unheard(number, why))

    async def _update(self, name: str, message: object, kind: type[_T]) -> _T:
        id = f"{name}-{os.urandom(8).hex()}"  # it tells a follower what the answer is
        answer: _T = await patiently(
            lambda: self._workflow.execute_update(
                name, message, id=id, result_type=kind, rpc_timeout=RPC_TIMEOUT
            )
        )
        return answer

    async def _signal(self, name: str, message: object) -> None:
        with suppress(Gone):
            await patiently(lambda: self._workflow.signal(name, message, rpc_timeout=RPC_TIMEOUT))

    async def _described(self, name: str) -> WorkflowExecutionDescription:
        workflow = self._client.get_workflow_handle(name)
        while True:
            described = await patiently(lambda: workflow.describe(rpc_timeout=RPC_TIMEOUT))
            if described.status != WorkflowExecutionStatus.CONTINUED_AS_NEW:
                return described
            await asyncio.sleep(_AGAIN_SECONDS)
