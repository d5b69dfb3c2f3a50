"""Stopping work from outside: an abort, the time cap and the turn cap."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from dexter.guard.limits import Limits
from dexter.system.errors import DexterError, LimitReached


class Aborted(DexterError):
    def __init__(self) -> None:
        super().__init__("The run was interrupted")


class Brake:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._now = asyncio.get_running_loop().time
        self._deadline = None if limits.max_time is None else self._now() + limits.max_time
        self._turns = [0]
        """One count, in a list so that brakes can share it."""
        self._aborting = False
        self._innermost: dict[object, asyncio.Timeout] = {}
        """For each task. Only that timer runs, so the innermost block reports the stop."""

    @property
    def engaged(self) -> bool:
        """Whether any work is under way."""
        return bool(self._innermost)

    @asynccontextmanager
    async def applied(self) -> AsyncIterator[None]:
        """Cut the block short with `Aborted` or `LimitReached`. Blocks may nest."""
        task = asyncio.current_task()
        if outer := self._innermost.get(task):
            _set(outer, None)
        timer = self._innermost[task] = asyncio.timeout_at(self._due)
        try:
            async with timer:
                yield
        except TimeoutError:
            if timer.expired():
                raise self._reason() from None
            raise
        finally:
            del self._innermost[task]
            if outer:
                self._innermost[task] = outer
                _set(outer, self._due)
            self._aborting &= self.engaged

    def for_background(self) -> "Brake":
        """With the same deadline and turns, and out of the reach of `abort`."""
        other = Brake(self._limits)
        other._deadline, other._turns = self._deadline, self._turns
        return other

    def abort(self) -> None:
        self._aborting = self.engaged
        for timer in self._innermost.values():
            _set(timer, self._due)

    def check(self) -> None:
        """A timer fires only at the next wait, by when a request or a call would have begun."""
        if self._due is not None and self._now() >= self._due:
            raise self._reason()

    def check_turn(self) -> None:
        if self._limits.max_turns is not None and self._turns[0] >= self._limits.max_turns:
            raise LimitReached(f"The run reached --max-turns {self._limits.max_turns}")
        self.check()

    def take_turn(self) -> None:
        self.check_turn()
        self._turns[0] += 1

    @property
    def _due(self) -> float | None:
        return 0 if self._aborting else self._deadline

    def _reason(self) -> DexterError:
        if self._aborting:
            return Aborted()
        return LimitReached(f"The run reached --max-time {self._limits.max_time:g}s")


def _set(timer: asyncio.Timeout, when: float | None) -> None:
    if not timer.expired():
        timer.reschedule(when)
