"""A parent's hold on one child, from its start until nothing of it is left."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

from dexter.swarm.batch import Progress
from dexter.swarm.protocol import Assignment, Hello, Question, Settled, Stop, Up, Warned, Withdrawn
from dexter.swarm.questions import Questions
from dexter.system import pids, watcher
from dexter.system.channel import Channel

EXIT_SECONDS = 10
"""How long a child that has settled, or was stopped, has to save its work and end."""


class Link:
    def __init__(self, channel: Channel[Up]) -> None:
        self.channel = channel
        self._pid: int | None = None

    @classmethod
    async def over(cls, link: socket.socket) -> "Link":
        return cls(await Channel.over(link, Up))

    async def follow(
        self,
        assignment: Assignment,
        questions: Questions,
        on_progress: Callable[[Progress], None],
        warn: Callable[[str], None],
    ) -> Settled | None:
        """Until the child settles. None if it ends without."""
        try:
            while message := await self.channel.receive():
                match message:
                    case Hello():  # it is given no work until it is sure to end with us
                        self._pid = message.pid
                        if message.pid:
                            watcher.adopt(message.pid)
                        self.channel.send(assignment)
                    case Progress():
                        on_progress(message)
                    case Warned():
                        warn(message.message)
                    case Question():
                        questions.put(message)
                    case Withdrawn():
                        questions.withdraw(message.id)
                    case Settled():
                        return message
            return None
        finally:
            questions.withdraw()

    def stop(self) -> None:
        self.channel.send(Stop())

    async def end(self) -> Settled | Progress | None:
        """Wait for the child to leave, or else kill it. Gives a result that crossed our `stop`, or
        else its last report."""
        late: Settled | Progress | None = None
        left = False
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(EXIT_SECONDS):
                    while message := await self.channel.receive():
                        if isinstance(message, Settled | Progress):
                            late = late if isinstance(late, Settled) else message
                    left = True
        finally:
            self.channel.drop()
            if self._pid:
                if not left:
                    pids.kill_session(self._pid)
                watcher.disown(self._pid)
        return late
