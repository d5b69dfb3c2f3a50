"""The machine whose files and commands a session works on: this one, or `remote.machine`.

Tools hand it whole steps, as *portable* functions: those of the standard library, and those of the
modules in `remote.bundle.PORTABLE`, which need nothing else and run on Python 3.8. Arguments and
results are JSON's types, bytes, tuples and paths. `OSError` and `ToolError` arrive as raised.

Code that makes many small look-ups, as the permission judge does, stays synchronous and runs inside
`consult`. On another machine, anything here may raise `LinkLost`.
"""

import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from dexter.system import lookups, processes
from dexter.system.locks import locked_path

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class Machine:
    """This one."""

    host: str | None = None
    """What `ssh` calls it, if it is another."""
    connection: str | None = None
    """The name by which a subagent shares the connection to it."""

    @property
    def home(self) -> Path:
        return Path.home()

    @property
    def variables(self) -> Mapping[str, str]:
        """The user's own environment there."""
        return os.environ

    async def call(self, function: Callable[[*Ts], T], *arguments: *Ts) -> T:
        """Run a portable function there."""
        return function(*arguments)

    async def change(self, function: Callable[[*Ts], T], *arguments: *Ts) -> T:
        """As `call`, for one whose effect a dropped link would leave in doubt."""
        return function(*arguments)

    async def follow(self, function: Callable[[*Ts], Awaitable[T]], *arguments: *Ts) -> T:
        """As `call`, for a coroutine function, which can be cancelled."""
        return await function(*arguments)

    def start(
        self,
        command: processes.Command,
        cwd: Path,
        env: Mapping[str, str],
        on_output: Callable[[bytes], None],
    ) -> processes.Running:
        """Also fits the `start` of `processes.run`. Another machine must have answered a call just
        before, since this does not wait to reconnect."""
        return processes.Process(command, cwd, env, on_output)

    def python(self, module: str, arguments: Iterable[str]) -> processes.Command:
        """The command that runs a portable module as a script."""
        argv = processes.program([sys.executable, "-P", "-m", module, *arguments]).argv
        return processes.Command(argv, {"PYTHONPATH": os.pathsep.join(sys.path)})

    @asynccontextmanager
    async def locked(self, real: str) -> AsyncIterator[None]:
        """Keep our other agents from a file, for one `call` that reads it and one `change`."""
        with locked_path(Path(real)):
            yield

    def discard(self, path: Path) -> None:
        """Delete a temporary file, without waiting."""
        path.unlink(missing_ok=True)

    def holder(self, path: Path) -> "Machine":
        """Where a path that the model reads is: cut output stays on this machine."""
        return self

    def news(self) -> str:
        """Once after the link has dropped, what the model must be told."""
        return ""

    def close(self) -> None:
        """End the link, and all that runs over it."""

    async def consult(self, function: Callable[[*Ts], T], *arguments: *Ts) -> T:
        """Run code here that uses the look-ups below. For another machine it gets a thread, and
        each question is asked only once. Outside `consult` they work too, but block the caller."""
        return function(*arguments)

    def ask(self, function: Callable[[*Ts], T], *arguments: *Ts) -> T:
        """Any portable function that changes nothing, such as `os.path.expanduser`."""
        return function(*arguments)

    def foresee(self, paths: Iterable[str | Path]) -> None:
        """Within `consult`, one round trip then answers the next six look-ups for all of them."""

    def realpath(self, path: str | Path) -> str:
        return os.path.realpath(path)

    def exists(self, path: str | Path) -> bool:
        return os.path.exists(path)

    def lexists(self, path: str | Path) -> bool:
        return os.path.lexists(path)

    def isdir(self, path: str | Path) -> bool:
        return os.path.isdir(path)

    def isfile(self, path: str | Path) -> bool:
        return os.path.isfile(path)

    def islink(self, path: str | Path) -> bool:
        return os.path.islink(path)

    def entries(self, folders: Iterable[str | Path], limit: int, below: int = 0) -> list[str]:
        """The paths in the folders. Each is searched further down, the nearest first, until it has
        given `below` of them. No link is followed, and what cannot be listed is empty."""
        return self.ask(lookups.entries, tuple(map(str, folders)), limit, below)

    def head(self, path: Path, limit: int) -> bytes:
        """The first bytes of a file. Raises `OSError`."""
        return self.ask(lookups.head, path, limit)


LOCAL = Machine()
