"""Turning many changes into few reports."""

import asyncio
from collections.abc import Callable

INTERVAL_SECONDS = 0.1


class Coalescer:
    """Publishes a first change at once, and those that follow together, once in each interval."""

    def __init__(self, publish: Callable[[], None]) -> None:
        self._publish, self._changed = publish, False
        self._timer: asyncio.TimerHandle | None = None

    def changed(self) -> None:
        self._changed = True
        if not self._timer:
            self._tick()

    def flush(self) -> None:
        """Publish what is waiting, and leave no timer."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._changed:
            self._changed = False
            self._publish()

    def _tick(self) -> None:
        busy = self._changed
        self.flush()
        if busy:
            self._timer = asyncio.get_running_loop().call_later(INTERVAL_SECONDS, self._tick)
