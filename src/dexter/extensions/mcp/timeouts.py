"""Time limits that measure the server, and so stand still while the user is asked."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager


class Timeouts:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.questions = 0
        self._timers: set[asyncio.Timeout] = set()

    @asynccontextmanager
    async def timed(self) -> AsyncIterator[Callable[[], None]]:
        """Raises `TimeoutError`. Gives a function that starts the time anew."""
        async with asyncio.timeout(None) as timer:
            self._timers.add(timer)
            self._renew(timer)
            try:
                yield lambda: self._renew(timer)
            finally:
                self._timers.remove(timer)

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._count(1)
        try:
            yield
        finally:
            self._count(-1)

    def _count(self, more: int) -> None:
        self.questions += more
        for timer in self._timers:
            self._renew(timer)

    def _renew(self, timer: asyncio.Timeout) -> None:
        if timer in self._timers and not timer.expired():
            now = asyncio.get_running_loop().time()
            timer.reschedule(None if self.questions else now + self.seconds)
