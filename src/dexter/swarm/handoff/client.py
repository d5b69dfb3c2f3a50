"""The side of the `dexter` that a command has started."""

import asyncio
import os
import socket

from msgspec.structs import replace

from dexter.agent.brake import Aborted
from dexter.agent.result import Result
from dexter.runtime.nesting import Address
from dexter.swarm.batch import Batch, Row
from dexter.swarm.handoff.protocol import Refused, Request, Update
from dexter.swarm.order import Order
from dexter.swarm.task import Task
from dexter.system.channel import Channel
from dexter.system.errors import DexterError, InputError


class Upstream:
    """The agent above applies the roles, and raises `InputError` for a bad task."""

    def __init__(self, address: Address) -> None:
        self._address = address

    async def run(self, batch: Batch) -> None:
        rows = [row for row in batch.rows if not row.result]
        placed = (replace(row.task, cwd=os.path.abspath(row.task.cwd or ".")) for row in rows)
        orders = [Order.of(task) for task in placed]
        channel = await self._connect()
        channel.send(Request(self._address.token, orders, batch.concurrency, batch.limits))
        try:
            while message := await channel.receive():
                if isinstance(message, Refused):
                    raise InputError(message.why)
                row = rows[message.index]
                if message.started and row.started is None:
                    row.branch = message.branch
                    batch.start(row)
                if message.result:
                    batch.settle(row, message.result)
                else:
                    batch.report(row, message.progress)
            batch.abandon("aborted", "The agent above has ended")
        except asyncio.CancelledError:
            batch.abandon("aborted", str(Aborted()))
            raise
        finally:
            channel.drop()

    async def run_one(self, task: Task) -> Result:
        await self.run(Batch([row := Row(1, task)], 1))
        assert row.result
        return row.result

    async def _connect(self) -> Channel[Update | Refused]:
        link = socket.socket(socket.AF_UNIX)
        try:
            link.connect(self._address.socket)
        except OSError as error:
            link.close()
            raise DexterError(
                f"The agent that ran this command cannot be reached ({error.strerror}), and a task "
                "cannot run outside its caps; use the subagent tool."
            ) from None
        return await Channel.over(link, Update | Refused)
