"""All that a client or a worker does to a run. Each call waits out a server that is away."""

import asyncio
import itertools
import os
import time
from collections.abc import AsyncIterator, Container
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import TypeVar

import msgspec
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import UpdateWorkflowExecutionLifecycleStage
from temporalio.api.update.v1 import WaitPolicy
from temporalio.api.workflowservice.v1 import UpdateWorkflowExecutionRequest
from temporalio.client import (
    Client,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
    WorkflowQueryFailedError,
)
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from dexter.guard.lease import Amount
from dexter.swarm.cluster import messages
from dexter.swarm.cluster.connection import RPC_TIMEOUT, Gone, patiently
from dexter.swarm.cluster.following import HistoryReader, News
from dexter.swarm.cluster.messages import Ask, Funding, Grant, Job, Plan, Pulse, Standing

PRESENCE_SECONDS = 6
"""A worker answers within this time, even in place of one that has just died."""
_AGAIN_SECONDS = 0.2
_ASKS_AN_UPDATE = 500
_UPDATE_PAUSE_SECONDS = 20
"""The longest. It spreads out the workers whose updates have collided."""
_COMPLETED = (
    UpdateWorkflowExecutionLifecycleStage.UPDATE_WORKFLOW_EXECUTION_LIFECYCLE_STAGE_COMPLETED
)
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
        self._asks: dict[asyncio.Future[Grant], Ask] = {}
        self._turn = asyncio.Lock()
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
        reader = HistoryReader(self._client, self.name, known)
        async for news in reader.news():
            yield news
        self.mishap = reader.mishap
        for outcome in reader.unheard():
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
        total = await self._update(messages.FUND, funding, Amount)
        return (await self.standing()).charged if total is None else total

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
        `kept` from before the call until the answer. It does not wait for room.

        Attempts that share a handle share its updates, of which it sends one at a time."""
        ask = Ask(job.number, job.attempt, next(self._serials), spent, kept, least, most)
        answer = asyncio.Future[Grant]()
        self._asks[answer] = ask
        try:
            while not answer.done():
                async with self._turn:
                    if not answer.done():
                        await self._send_asks()
        finally:
            self._asks.pop(answer, None)
        return answer.result()

    async def _send_asks(self) -> None:
        asks = dict(itertools.islice(self._asks.items(), _ASKS_AN_UPDATE))
        grants = await self._update(messages.LEASE, list(asks.values()), list[Grant])
        if grants is None and await self.is_open():  # they fell between two histories
            await asyncio.sleep(_AGAIN_SECONDS)
            return
        revoked = [Grant(ask.number, Amount(), Amount(), revoked=True) for ask in asks.values()]
        for answer, grant in zip(asks, grants or revoked, strict=True):
            answer.set_result(grant)
            self._asks.pop(answer, None)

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

    async def _update(self, name: str, message: object, kind: type[_T]) -> _T | None:
        """None if the history that it reached has ended.

        A workflow takes ten updates at once, and an eleventh aborts those ten. The library's quick
        retries would keep that up for ever, so this goes around them, with longer pauses."""
        client = self._client
        request = UpdateWorkflowExecutionRequest(
            namespace=client.namespace,
            workflow_execution=WorkflowExecution(workflow_id=self.name),
            wait_policy=WaitPolicy(lifecycle_stage=_COMPLETED),
        )
        request.request.meta.update_id = f"{name}-{os.urandom(8).hex()}"  # a follower reads it
        request.request.input.name = name
        request.request.input.args.payloads.extend(await client.data_converter.encode([message]))
        send = partial(
            client.workflow_service.update_workflow_execution, request, timeout=RPC_TIMEOUT
        )
        try:
            while (reply := await patiently(send, _UPDATE_PAUSE_SECONDS)).stage != _COMPLETED:
                pass  # the server's long poll has ended
        except Gone:
            return None
        refusal = reply.outcome.failure.application_failure_info
        answer = refusal.details if refusal.type == name else reply.outcome.success
        return msgspec.json.decode(answer.payloads[0].data, type=kind) if answer.payloads else None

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
