"""Passing a call's output through the screen for guarded files, on either machine."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from dexter.system.errors import LinkLost
from dexter.system.machine import Machine


class Screen:
    """A look at another machine's files takes time, so a report may be late or skipped."""

    def __init__(self, screen: Callable[[str], str], machine: Machine) -> None:
        self._screen, self._machine = screen, machine
        self._waiting: tuple[str, Callable[[str], None]] | None = None
        self._task: asyncio.Task[None] | None = None

    def report(self, text: str, show: Callable[[str], None]) -> None:
        if not self._machine.host:
            show(self._screen(text))
            return
        self._waiting = text, show
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._catch_up())

    async def result(self, text: str) -> str:
        self.close()
        try:
            return await self._machine.consult(self._screen, text)
        except LinkLost as error:
            raise LinkLost(
                "The call was started and may have run, but its output is withheld, since it could "
                f"not be checked for keys. {error}"
            ) from None

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    async def _catch_up(self) -> None:
        with suppress(LinkLost):
            while self._waiting:
                (text, show), self._waiting = self._waiting, None
                show(await self._machine.consult(self._screen, text))
