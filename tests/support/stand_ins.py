"""Runs whose attempts are a test's own functions, in place of agents.

As a program, it is a worker whose attempts lease 100 tokens and never end.
"""

import asyncio
import os
import sys
from contextlib import suppress

from temporalio import activity

from dexter.guard.lease import Amount
from dexter.swarm.cluster.connection import connect
from dexter.swarm.cluster.handle import Run
from dexter.swarm.cluster.messages import Outcome, Parcel, Plan, Pulse, Shipment
from dexter.swarm.cluster.worker.hosting import new_worker

BEAT_SECONDS = 0.05


async def start(client, count, concurrency=None, tokens=None, **plan):
    shipment = Shipment(f"run-{os.urandom(4).hex()}", "https://git.invalid/app", "0" * 40)
    funds = None if tokens is None else Amount.cap(tokens, None)
    return await Run.start(client, Plan(shipment, count, concurrency or count, funds, **plan))


async def outcomes(run, known=()):
    heard = [news async for news in run.follow(known) if isinstance(news, Outcome)]
    return sorted(heard, key=lambda outcome: outcome.number)


async def histories(client, name):
    """From the last to the first."""
    found, run_id = [], None
    while run_id != "":
        found.append(await client.get_workflow_handle(name, run_id=run_id).fetch_history())
        started = found[-1].events[0].workflow_execution_started_event_attributes
        run_id = started.continued_execution_run_id
    return found


async def lease(job, tokens):
    """Waits for room. The grant is short if none can come."""
    run, nothing, asked = Run(activity.client(), job.shipment.run), Amount(), Amount(tokens)
    while True:
        grant = await run.lease(job, spent=nothing, kept=nothing, least=asked, most=asked)
        if asked.fits(grant.lease) or not asked.fits(grant.ceiling):
            return grant
        activity.heartbeat()
        await asyncio.sleep(BEAT_SECONDS)


async def linger(until=lambda: False, **pulse):
    """False if the attempt is cancelled first."""
    with suppress(asyncio.CancelledError):
        while not until():
            activity.heartbeat(Pulse(**pulse))
            await asyncio.sleep(BEAT_SECONDS)
        return True
    return False


def ended(job, status="done", tokens=0, **fields):
    parcel = Parcel(b"from %d" % job.number)
    return Outcome(job.number, status, parcel=parcel, charged=Amount(tokens), **fields)


async def _hang(job):
    if job.leased:
        await lease(job, 100)
    await linger(activity="hanging", charged=Amount(7))


async def _serve(address):
    await new_worker(await connect(address), _hang, 10).run()


if __name__ == "__main__":
    asyncio.run(_serve(sys.argv[1]))
