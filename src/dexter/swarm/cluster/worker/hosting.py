"""A Temporal worker that runs the workflows, and attempts at those tasks that may still start."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from dexter.swarm.cluster import messages
from dexter.swarm.cluster.connection import Gone
from dexter.swarm.cluster.handle import Run
from dexter.swarm.cluster.messages import Halt, Job, Outcome
from dexter.swarm.cluster.workflows.run import RunWorkflow
from dexter.swarm.cluster.workflows.task import TaskWorkflow

STICKY_SECONDS = 2
"""How long a workflow task waits for the worker that had the last one, which may be dead."""
_UNDECIDED_SECONDS = 0.25


def new_worker(
    client: Client,
    attempt: Callable[[Job], Awaitable[Outcome]],
    concurrency: int,
    grace: timedelta = timedelta(),
) -> Worker:
    """`attempt` runs as an activity. It calls `activity.heartbeat` with a `Pulse` every
    `HEARTBEAT_SECONDS`, and returns its outcome also when it is cancelled: `handed_back`, if that
    is because the worker shuts down, which cancels it after `grace`."""

    @activity.defn(name=messages.ATTEMPT_ACTIVITY)
    async def admitted(job: Job) -> Outcome:
        try:
            halt = await _halt(Run(client, job.shipment.run))
        except asyncio.CancelledError:
            return Outcome(job.number, "aborted", attempts=0, handed_back=True)
        if halt:
            return Outcome(job.number, "limit" if halt == "cap" else "aborted", attempts=0)
        return await attempt(job)

    @activity.defn(name=messages.AUDIT_ACTIVITY)
    async def audit(name: str, numbers: list[int]) -> None:
        run = Run(client, name)
        still_open = await asyncio.gather(*map(run.is_open, numbers))
        closed = (number for number, open in zip(numbers, still_open, strict=True) if not open)
        await asyncio.gather(*map(run.write_off, closed))

    return Worker(
        client,
        task_queue=messages.TASK_QUEUE,
        workflows=[RunWorkflow, TaskWorkflow],
        activities=[admitted, audit],
        workflow_runner=UnsandboxedWorkflowRunner(),  # the sandbox imports anew for each workflow
        build_id=messages.TASK_QUEUE,  # the default reads every loaded module
        max_concurrent_activities=concurrency,
        disable_eager_activity_execution=True,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=STICKY_SECONDS),
        max_heartbeat_throttle_interval=timedelta(seconds=messages.HEARTBEAT_SECONDS),
        graceful_shutdown_timeout=grace,
    )


async def _halt(run: Run) -> Halt | None:
    """An attempt may have waited in the queue since before its run was stopped."""
    began, clock = activity.info().started_time.timestamp(), time.monotonic()
    while True:
        try:
            standing = await run.standing()
        except Gone:
            return "stopped"
        now = began + time.monotonic() - clock
        if standing.halt or standing.until is None or now < standing.until:
            return standing.halt
        activity.heartbeat()  # the workflow has yet to see whether its client has spoken
        await asyncio.sleep(_UNDECIDED_SECONDS)
