"""The side of the agent whose command it was."""

import asyncio
import hmac
import socket
from contextlib import suppress

from dexter.runtime.session import Session
from dexter.swarm.batch import Row
from dexter.swarm.crew import Crew
from dexter.swarm.handoff.protocol import Refused, Request, Update
from dexter.system.channel import Channel
from dexter.system.errors import DexterError


async def serve(link: socket.socket, token: str, session: Session) -> None:
    channel: Channel[Request] = await Channel.over(link, Request)
    try:
        try:
            request = await channel.receive()
            if request and hmac.compare_digest(request.token.encode(), token.encode()):
                await _run(request, Crew.of(session), channel)
        except (DexterError, ValueError, OSError, RecursionError) as error:
            channel.send(Refused(str(error)))
        await channel.close()
    finally:
        channel.drop()


async def _run(request: Request, crew: Crew, channel: Channel[Request]) -> None:
    tasks = [order.task() for order in request.orders]
    batch = await crew.batch(tasks, request.concurrency, request.limits)

    def pass_on(row: Row) -> None:
        started = row.started is not None
        channel.send(Update(row.number - 1, row.progress, row.result, started, row.branch))

    async def until_it_leaves() -> None:
        with suppress(ValueError):
            await channel.receive()
        work.cancel()

    batch.subscribe(pass_on)
    work = asyncio.create_task(crew.run(batch))
    watching = asyncio.create_task(until_it_leaves())
    try:
        await work
    finally:
        watching.cancel()
