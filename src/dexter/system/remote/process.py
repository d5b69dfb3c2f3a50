"""A command on the other machine, as `processes.Running`."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from dexter.system.processes import TERM_GRACE_SECONDS, Command
from dexter.system.remote.link import Link

END_SECONDS = 2 * TERM_GRACE_SECONDS + 1
"""`end` waits no longer for a slow link. The command is then still `alive`."""
_UNKNOWN_STATUS = 255


class RemoteProcess:
    def __init__(
        self,
        link: Link,
        command: Command,
        cwd: Path,
        env: Mapping[str, str],
        on_output: Callable[[bytes], None],
    ) -> None:
        self._link, self._on_output = link, on_output
        self._loop = asyncio.get_running_loop()
        self._exited = asyncio.Event()
        self.gone: asyncio.Future[None] = self._loop.create_future()
        self.returncode: int | None = None
        self.alive = True
        self.lost: str | None = None
        variables = {**env, **command.variables}
        self._number = link.begin(self._hear, "start", command.argv, cwd, variables)

    async def wait(self) -> int:
        await self._exited.wait()
        return _UNKNOWN_STATUS if self.returncode is None else self.returncode

    def stop(self) -> None:
        if not self.gone.done():
            self._link.send("stop", self._number)

    async def end(self) -> None:
        self.stop()
        await asyncio.wait([self.gone], timeout=END_SECONDS)

    def _hear(self, *message: Any) -> None:
        with suppress(RuntimeError):  # the loop may have closed
            self._loop.call_soon_threadsafe(self._take, *message)

    def _take(self, kind: str, *fields: Any) -> None:
        if self.gone.done():
            return
        if kind == "output":
            self._link.send("taken", self._number, len(fields[0]))
            self._on_output(fields[0])
        elif kind == "exit":
            self.returncode, self.alive = int(fields[0]), bool(fields[1])
            self._exited.set()
        else:
            self.lost = fields[0] if kind == "lost" and self.alive else None
            self.alive = False
            self._link.forget(self._number)
            self._exited.set()
            self.gone.set_result(None)
