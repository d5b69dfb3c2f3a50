"""Calling back a user who has turned to something else."""

import time
from collections.abc import Callable


class Bell:
    def __init__(self, signal: Callable[[str], None]) -> None:
        self.signal = signal
        self.after_seconds = 0.0
        """How long the user must have been left waiting. With 0 it never rings."""
        self._attended_at = time.monotonic()

    def attended(self) -> None:
        """The user has just sent or answered something."""
        self._attended_at = time.monotonic()

    def ring(self, news: str) -> None:
        if 0 < self.after_seconds <= time.monotonic() - self._attended_at:
            self.signal(f"\x1b]9;Dexter {news}\x1b\\\a")
