"""Live tmux panes for a batch. They are a view: no task waits for them or fails with them."""

import asyncio
from collections.abc import Callable

from dexter.swarm.batch import Batch
from dexter.swarm.panes import tmux
from dexter.swarm.panes.wall import Wall
from dexter.system import debuglog
from dexter.system.errors import DexterError
from dexter.system.text import one_line

MAX_PANES = 8
LINGER_SECONDS = 3
"""For reading the last summary. Dexter does not stay for it."""


class Panes:
    """Those of this process, which outlasts its sessions."""

    def __init__(self) -> None:
        self.choice: bool | None = None
        """The user's word for this run, which beats the setting."""
        self.failure = ""
        """The last one."""
        self._told = False
        self._walls: dict[Wall, asyncio.Task[None]] = {}

    @property
    def count(self) -> int:
        return sum(wall.count for wall in self._walls)

    def enabled(self, setting: str) -> bool:
        return setting == "auto" if self.choice is None else self.choice

    def show(
        self, batch: Batch, setting: str, *, may_detach: bool, tell: Callable[[str], None]
    ) -> None:
        """Call it before the batch runs. Outside tmux, only `may_detach` starts a session."""
        waiting = sum(not row.result for row in batch.rows)
        if waiting < 2 or not self.enabled(setting) or not (tmux.inside() or may_detach):
            return
        try:
            wall = Wall(batch, min(waiting, batch.concurrency, MAX_PANES), self._failed)
        except OSError as error:
            self._failed(error)
            return

        def ended(task: object) -> None:
            del self._walls[wall]
            wall.keep_first(0)

        self._walls[wall] = asyncio.create_task(self._keep(wall, tell))
        self._walls[wall].add_done_callback(ended)

    async def close(self, *, running_too: bool = False) -> None:
        """Those whose batch is over. Another session of this process may be using the rest."""
        loop = asyncio.get_running_loop()
        chosen = (
            task for wall, task in [*self._walls.items()] if running_too or wall.done.is_set()
        )
        if tasks := [task for task in chosen if task.get_loop() is loop]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _keep(self, wall: Wall, tell: Callable[[str], None]) -> None:
        if await self._opened(wall):
            if not (tmux.inside() or self._told or wall.done.is_set()):
                self._told = True
                tell(f"To watch the agents, run: {tmux.ATTACH}")
            if not wall.done.is_set():
                await self.close()  # only now, so that a user who is attached stays so
            await wall.done.wait()
            await asyncio.sleep(LINGER_SECONDS)

    async def _opened(self, wall: Wall) -> int:
        first, *others = wall.viewers
        opened = 0
        try:
            window = await tmux.open_window(first)
            opened = 1
            added, why = await tmux.add_panes(window, others)
            opened += added
            if why:
                raise DexterError(f"Only {opened} of {len(others) + 1} panes opened: {why}")
        except (DexterError, OSError) as error:
            self._failed(error)
        wall.keep_first(opened)
        return opened

    def _failed(self, error: Exception) -> None:
        debuglog.record(error)
        self.failure = one_line(str(error))


PANES = Panes()
