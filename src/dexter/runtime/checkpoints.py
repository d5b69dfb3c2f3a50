"""Snapshots of the project around each prompt's changes."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

from dexter.agent.session.log import SessionLog
from dexter.guard.places import Places
from dexter.runtime.bus import Bus


class Checkpoints:
    def __init__(
        self,
        log: SessionLog,
        places: Places,
        environment: Callable[[], Mapping[str, str]],
        bus: Bus,
        *,
        enabled: bool,
    ) -> None:
        self._log = log

    @asynccontextmanager
    async def during_run(self) -> AsyncIterator[None]:
        yield

    async def before_change(self, *, risky: bool) -> bool:
        """A call that may change files is about to run. Says whether this had to wait."""
        return False

    def after_change(self) -> None:
        """That call has ended."""

    async def close(self) -> None:
        pass
