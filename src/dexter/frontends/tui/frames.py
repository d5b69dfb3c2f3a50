"""When to draw. Nothing is scheduled while nothing changes."""

import asyncio
import time
from collections.abc import Callable

FASTEST_SECONDS = 1 / 30
SLOWEST_SECONDS = 0.25
_REST_FACTOR = 4
"""A frame is followed by a rest of this many times its cost."""
_RESIZE_SECONDS = 0.06


class Frames:
    def __init__(self, draw: Callable[[], float | None]) -> None:
        """`draw` returns the seconds until it wants to be called again, if it animates."""
        self._draw = draw
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._rested_at = 0.0
        self._resizing = False

    def soon(self) -> None:
        """Draw when the last frame's rest is over."""
        if not self._resizing and (not self._timer or self._timer.when() > self._rested_at):
            self._at(self._rested_at)

    def now(self) -> None:
        """For keys, which never wait for the rest."""
        if not self._resizing:
            self._run()

    def resized(self) -> None:
        """Wait until the size has settled, since a frame drawn meanwhile would be refolded."""
        self._resizing = True
        self._at(self._loop.time() + _RESIZE_SECONDS)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _at(self, when: float) -> None:
        self.stop()
        self._timer = self._loop.call_at(when, self._run)

    def _run(self) -> None:
        self.stop()
        self._resizing = False
        started = time.monotonic()
        again = self._draw()
        rest = min(
            max((time.monotonic() - started) * _REST_FACTOR, FASTEST_SECONDS), SLOWEST_SECONDS
        )
        self._rested_at = self._loop.time() + rest
        if again is not None:
            self._at(max(self._rested_at, self._loop.time() + again))
