"""A `Machine` at the other end of a link, which is made again by the first call after a drop.

The link has threads of its own, so it needs no event loop and outlasts a busy one.
"""

import asyncio
import contextvars
import os
import stat
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from dexter.system import lookups, processes
from dexter.system.errors import LinkLost, ToolError
from dexter.system.locks import lock_file, wait_for_lock
from dexter.system.machine import LOCAL, Machine, T, Ts
from dexter.system.paths import Place
from dexter.system.remote import bundle
from dexter.system.remote.link import Link
from dexter.system.remote.process import RemoteProcess
from dexter.system.remote.sharing import Sharing
from dexter.system.remote.ssh import require_host

_HOLD_SECONDS = 60
_IN_DOUBT = "The change may have been made, and is not sent again; look before you repeat it."
_answers: contextvars.ContextVar[dict[object, Any]] = contextvars.ContextVar("answers")
"""Of the `consult` that is running."""


class RemoteMachine(Machine):
    host: str

    def __init__(self, host: str, connection: str | None = None) -> None:
        """`connection` is that of a parent's machine, which this one then shares."""
        require_host(host)
        self.host, self._sharing = host, Sharing(host, connection)
        self.connection = self._sharing.name
        self._lock = threading.Lock()
        self._link: Link | None = None
        self._linking: Future[Link] | None = None
        self._logged_in: tuple[str, Path, dict[str, str]] | None = None
        self._news, self._closed = "", False

    def connect(self, terminal: bool = False) -> None:
        """Blocks, and raises `LinkLost`. Only here, and with `terminal`, can ssh ask the user."""
        opened: Future[Link] = Future()
        opened.set_result(self._open(terminal))
        self._linking = opened

    def close(self) -> None:
        self._closed = True
        if self._link:
            self._link.close()
        self._sharing.close()

    def news(self) -> str:
        news, self._news = self._news, ""
        return news

    @property
    def home(self) -> Path:
        return self._login()[1]

    @property
    def variables(self) -> Mapping[str, str]:
        return self._login()[2]

    async def call(self, function: Callable[[*Ts], T], *arguments: *Ts) -> T:
        return await self._request("call", function, arguments)  # type: ignore[no-any-return]

    async def change(self, function: Callable[[*Ts], T], *arguments: *Ts) -> T:
        return await self._request("call", function, arguments, doubt=_IN_DOUBT)  # type: ignore[no-any-return]

    async def follow(self, function: Callable[[*Ts], Awaitable[T]], *arguments: *Ts) -> T:
        return await self._request("follow", function, arguments)  # type: ignore[no-any-return]

    def start(
        self,
        command: processes.Command,
        cwd: Path,
        env: Mapping[str, str],
        on_output: Callable[[bytes], None],
    ) -> processes.Running:
        if not (linked := self._linked()).done():
            raise LinkLost(f"Not run: the link to {self.host} is being made again; try again.")
        return RemoteProcess(linked.result(), command, cwd, env, on_output)

    def python(self, module: str, arguments: Iterable[str]) -> processes.Command:
        run = "import os; exec(os.environ['DEXTER_SOURCE'])"
        argv = [self._login()[0], *bundle.PYTHON_FLAGS, "-c", run, module, *arguments]
        return processes.Command(processes.program(argv).argv, {"DEXTER_SOURCE": bundle.program()})

    @asynccontextmanager
    async def locked(self, real: str) -> AsyncIterator[None]:
        """Apart from the locks of local files, whose takers block the loop that we need."""
        path = lock_file(real).with_suffix(".remote")
        if (fd := await wait_for_lock(path, _HOLD_SECONDS)) is None:
            raise ToolError(f"Not changed: another agent is changing {real}; try again.")
        try:
            yield
        finally:
            os.close(fd)

    def discard(self, path: Path) -> None:
        with suppress(LinkLost):
            if self._link:
                self._link.request("call", "os", "unlink", (path,))

    def holder(self, path: Path) -> Machine:
        return LOCAL if path.parent == Place.SPILL.path and path.name != ".." else self

    async def consult(self, function: Callable[[*Ts], T], *arguments: *Ts) -> T:
        context = contextvars.copy_context()
        context.run(_answers.set, {})
        work = partial(context.run, lambda: function(*arguments))
        return await asyncio.wrap_future(_in_thread(work))

    def ask(self, function: Callable[[*Ts], T], *arguments: *Ts) -> T:
        answers, key = _answers.get({}), (self, function, repr(arguments))
        if key not in answers:
            _, answer = self._linked().result().request("call", *_name(function), arguments)
            answers[key] = answer.result()
        return answers[key]  # type: ignore[no-any-return]

    def foresee(self, paths: Iterable[str | Path]) -> None:
        self._describe(list(map(str, paths)))

    def realpath(self, path: str | Path) -> str:
        return self._facts(path)[0]

    def exists(self, path: str | Path) -> bool:
        return bool(self._facts(path)[2])

    def lexists(self, path: str | Path) -> bool:
        return bool(self._facts(path)[1])

    def isdir(self, path: str | Path) -> bool:
        return stat.S_ISDIR(self._facts(path)[2])

    def isfile(self, path: str | Path) -> bool:
        return stat.S_ISREG(self._facts(path)[2])

    def islink(self, path: str | Path) -> bool:
        return stat.S_ISLNK(self._facts(path)[1])

    def _facts(self, path: str | Path) -> tuple[str, int, int]:
        return self._describe([str(path)])[0]

    def _describe(self, paths: list[str]) -> list[tuple[str, int, int]]:
        answers = _answers.get({})
        if new := [path for path in dict.fromkeys(paths) if (self, path) not in answers]:
            for path, facts in zip(new, self.ask(lookups.describe, new), strict=True):
                answers[self, path] = facts
        return [answers[self, path] for path in paths]

    async def _request(self, kind: str, function: Any, arguments: object, **doubt: str) -> Any:
        """It is sent from here, so a caller that gave up during a reconnection sends nothing."""
        linked = self._linked()
        link = linked.result() if linked.done() else await asyncio.wrap_future(linked)
        number, answer = link.request(kind, *_name(function), arguments, **doubt)
        try:
            return await asyncio.wrap_future(answer)
        except asyncio.CancelledError:
            link.send("stop", number)
            raise

    def _login(self) -> tuple[str, Path, dict[str, str]]:
        while not self._logged_in:
            self._linked().result()
        return self._logged_in

    def _linked(self) -> "Future[Link]":
        """All who need it at the same time share one attempt."""
        with self._lock:
            last = self._linking
            if not last or (last.done() and (last.exception() or last.result().lost)):
                last = self._linking = _in_thread(partial(self._open, False))
            return last

    def _open(self, terminal: bool) -> Link:
        if self._closed:
            raise LinkLost(f"The link to {self.host} has been closed.")
        link = self._link = Link(
            self.host, terminal, self._sharing, partial(setattr, self, "_news")
        )
        try:
            if self._closed:
                link.close()
            self._logged_in = link.open()
        except BaseException:
            link.close()
            raise
        return link


def _name(function: Any) -> tuple[str, str]:
    return function.__module__, function.__qualname__


def _in_thread(work: Callable[[], T]) -> "Future[T]":
    """Not the loop's executor, for which the end of the loop would wait."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome
