"""Another machine's paths, for completion. Keys never wait for the link."""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dexter.frontends.tui.editor.paths import FRESH_SECONDS, MAX_INDEXED_PATHS, Listing
from dexter.system.errors import ToolError
from dexter.system.machine import Machine
from dexter.tools import tree

MAX_LISTED = 5000
_INDEX_SECONDS = 5


class FarPaths:
    def __init__(self, machine: Machine, cwd: Path, on_found: Callable[[], None]) -> None:
        self._machine, self._cwd, self._on_found = machine, cwd, on_found
        self._folder, self._asked_at = "", -float(FRESH_SECONDS)
        self._names: Listing = []
        self._task: asyncio.Task[None] | None = None

    async def index(self) -> list[str]:
        with suppress(ToolError, OSError):
            limits = MAX_INDEXED_PATHS, _INDEX_SECONDS
            return (await self._machine.follow(tree.find, self._cwd, ".", "*", *limits))[0]
        return []

    def offered(self, indexed: str) -> str:
        return indexed

    def listing(self, folder: str) -> Listing:
        if folder != self._folder or time.monotonic() - self._asked_at > FRESH_SECONDS:
            if self._task:
                self._task.cancel()
            self._names = self._names if folder == self._folder else []
            self._folder, self._asked_at = folder, time.monotonic()
            self._task = asyncio.create_task(self._fetch(folder))
        return self._names

    async def _fetch(self, folder: str) -> None:
        with suppress(ToolError, OSError, RuntimeError):
            self._names = await self._machine.consult(self._list, folder)
            self._asked_at = time.monotonic()  # or a slow link would be asked again without end
            self._on_found()

    def _list(self, folder: str) -> Listing:
        machine = self._machine
        paths = machine.entries([self._cwd / machine.ask(os.path.expanduser, folder)], MAX_LISTED)
        machine.foresee(paths)
        names = (os.path.basename(path) + "/" * machine.isdir(path) for path in paths)
        return sorted((name.lower(), name) for name in names)
