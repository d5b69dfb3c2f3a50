"""One task: attempts at it until one ends, each told to the run before the next begins."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from datetime import timedelta
from typing import TypeVar

from msgspec import ValidationError, convert
from msgspec.structs import replace
from temporalio import exceptions, workflow
from temporalio.common import Priority, RetryPolicy

from dexter.swarm.cluster import messages
from dexter.swarm.cluster.messages import MAX_ATTEMPTS, Ending, Job, Outcome, Parcel, Pulse

_LONGEST_ATTEMPT = timedelta(days=365)
"""Temporal wants a limit. A task's own is kept by its worker."""
_AHEAD_OF_THE_QUEUE = Priority(priority_key=1)
"""For a task that moves. A server without priorities ignores it."""
_TELLINGS = 6

_T = TypeVar("_T")


@workflow.defn(name=messages.TASK_WORKFLOW, failure_exception_types=[Exception])
class TaskWorkflow:
    @workflow.run
    async def run(self, job: Job) -> None:
        await to_the_end(_attempts(job))


async def to_the_end(work: Coroutine[None, None, _T]) -> _T:
    """A cancellation could otherwise come between a result and the word of it. The work asks
    `cancelled` instead."""
    task = asyncio.create_task(work)
    while not task.done():
        with suppress(asyncio.CancelledError):
            await asyncio.shield(task)
    return task.result()


def cancelled() -> bool:
    return workflow.cancellation_reason() is not None


async def _attempts(job: Job) -> None:
    while True:
        await _tell(job.shipment.run, ending := await _attempt(job))
        if ending.last:
            return
        job = replace(job, attempt=job.attempt + 1)


async def _attempt(job: Job) -> Ending:
    if cancelled():
        return Ending(Outcome(job.number, "aborted", attempts=0), job.attempt, True, True)
    attempt: workflow.ActivityHandle[Outcome] = workflow.start_activity(
        messages.ATTEMPT_ACTIVITY,
        job,
        result_type=Outcome,
        start_to_close_timeout=_LONGEST_ATTEMPT,
        heartbeat_timeout=timedelta(seconds=messages.SILENCE_SECONDS),
        retry_policy=RetryPolicy(maximum_attempts=1),
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        priority=_AHEAD_OF_THE_QUEUE if job.attempt > 1 else Priority.default,
    )
    await workflow.wait_condition(lambda: attempt.done() or cancelled())
    attempt.cancel()
    try:
        outcome, reported = await attempt, True
    except exceptions.ActivityError as error:
        outcome, reported = _unreported(job, error), False
    again = outcome.handed_back
    if again and cancelled():
        outcome, again = replace(outcome, status="aborted"), False
    elif again and job.attempt >= MAX_ATTEMPTS:
        why = f"It was given up after {MAX_ATTEMPTS} attempts. {outcome.error}".strip()
        outcome, again = replace(outcome, status="failed", error=why), False
    brief = replace(
        outcome,
        error=outcome.error[: messages.MAX_ERROR_CHARS],
        parcel=outcome.parcel and Parcel(commit=outcome.parcel.commit),
        handed_back=False,
    )
    return Ending(brief, job.attempt, reported, last=not again)


def _unreported(job: Job, error: exceptions.ActivityError) -> Outcome:
    outcome, cause = Outcome(job.number, "failed", handed_back=True), error.cause
    if isinstance(cause, exceptions.CancelledError):
        return replace(outcome, attempts=int(error.started_event_id > 0))
    if not isinstance(cause, exceptions.TimeoutError):
        return replace(outcome, error=f"Its worker failed: {cause}")
    outcome = replace(outcome, error="Its worker died, or lost touch with the server")
    try:
        (pulse,) = convert(cause.last_heartbeat_details, tuple[Pulse])
    except ValidationError:
        return outcome
    return outcome if job.leased else replace(outcome, lost=pulse.charged)


async def _tell(run: str, ending: Ending) -> None:
    for tries in range(_TELLINGS):
        try:
            return await workflow.get_external_workflow_handle(run).signal(messages.ENDED, ending)
        except exceptions.FailureError:
            await workflow.sleep(2**tries)
    raise exceptions.ApplicationError("Its run is gone")
