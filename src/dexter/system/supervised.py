"""A running command and all that it starts. Portable; others reach it through `processes`."""

import asyncio
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from dexter.system import pids, title, watcher

if TYPE_CHECKING:
    from dexter.system.processes import Command

TERM_GRACE_SECONDS = 2.0
DRAIN_SECONDS = 0.1
_READ_BYTES = 256 * 1024
_SWEEP_SECONDS = 1.0
_POLL_SECONDS = 0.02


class Process:
    """A running command whose stdout and stderr go, merged, to `on_output`."""

    lost: str | None = None

    def __init__(
        self,
        command: "Command",
        cwd: Path,
        env: Mapping[str, str],
        on_output: Callable[[bytes], None],
        inherited: Sequence[int] = (),
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_output = on_output
        self._leader, self._reader = start_leader(command, cwd, env, inherited)
        self.session = self._leader.pid
        self._exited = asyncio.Event()
        self._output_closed = asyncio.Event()
        self._stopping = asyncio.Event()
        self._paused = False
        self._was_empty = False
        """Nothing was left of the session when it was asked to end."""
        os.set_blocking(self._reader, False)
        self._loop.add_reader(self._reader, self._read)
        threading.Thread(target=self._reap, daemon=True).start()
        self.gone = self._loop.create_task(self._supervise())
        """Done once the command and all that it started have ended."""

    @property
    def returncode(self) -> int | None:
        """The exit status; negative for a signal."""
        return self._leader.returncode

    @property
    def alive(self) -> bool:
        """Whether the command, or something that it started, is still running."""
        if self.returncode is None:
            return True
        # Listing processes is slow, so two cheap signs spare it after an ordinary command.
        likely = not self._output_closed.is_set() or pids.group_exists(self.session)
        return likely and not self.gone.done() and bool(pids.members(self.session))

    async def wait(self) -> int:
        """Wait for the command itself. A child left in the background may hold the pipe open."""
        await self._exited.wait()
        await self._drain()
        return self._leader.returncode

    def stop(self) -> None:
        """Ask the whole session to end now; `gone` kills what is left after the grace period."""
        if not self._stopping.is_set() and not self.gone.done():
            self._stopping.set()
            over = self._exited.is_set() and not pids.group_exists(self.session)
            reached = pids.signal_session(self.session, signal.SIGTERM)
            self._was_empty = over and not reached and self._output_closed.is_set()

    async def end(self) -> None:
        self.stop()
        await asyncio.shield(self.gone)

    def pause(self, paused: bool) -> None:
        """While its output is not read, a command that goes on printing has to wait."""
        if paused != self._paused and not self._output_closed.is_set():
            self._paused = paused
            if paused:
                self._loop.remove_reader(self._reader)
            else:
                self._loop.add_reader(self._reader, self._read)

    async def _drain(self) -> None:
        if not await _within(DRAIN_SECONDS, self._output_closed):
            self._read()  # what a pause has kept in the pipe

    async def _supervise(self) -> None:
        try:
            while not await _within(_SWEEP_SECONDS, self._stopping):
                if self._exited.is_set() and not pids.members(self.session):
                    break
            else:
                await self._kill_after_grace()
            await self._drain()
        except asyncio.CancelledError:
            pids.kill_session(self.session)
            raise
        finally:
            watcher.release(self.session)
            self._close_output()

    async def _kill_after_grace(self) -> None:
        if self._was_empty:
            return
        deadline = self._loop.time() + TERM_GRACE_SECONDS
        while pids.members(self.session) and self._loop.time() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        pids.kill_session(self.session)
        await _within(TERM_GRACE_SECONDS, self._exited)

    def _reap(self) -> None:
        self._leader.wait()
        with suppress(RuntimeError):  # the loop may have closed
            self._loop.call_soon_threadsafe(self._exited.set)

    def _read(self) -> None:
        try:
            data = os.read(self._reader, _READ_BYTES)
        except BlockingIOError:
            return
        if data:
            self._on_output(data)
        else:
            self._close_output()

    def _close_output(self) -> None:
        if not self._output_closed.is_set():
            self._loop.remove_reader(self._reader)
            os.close(self._reader)
            self._output_closed.set()


def start_leader(
    command: "Command", cwd: Path, env: Mapping[str, str], inherited: Sequence[int]
) -> tuple["subprocess.Popen[bytes]", int]:
    """The leader of a new session, and the pipe of its output."""
    title.before_command()
    reader, writer = os.pipe()
    try:
        leader = subprocess.Popen(
            command.argv,
            stdin=watcher.pipe(),
            stdout=writer,
            stderr=writer,
            cwd=cwd,
            env={**env, **command.variables},
            start_new_session=True,
            pass_fds=inherited,
        )
    except BaseException:
        os.close(reader)
        raise
    finally:
        os.close(writer)
    watcher.remember(leader.pid)
    return leader, reader


async def _within(seconds: float, event: asyncio.Event) -> bool:
    if not event.is_set():
        waiting = asyncio.ensure_future(event.wait())
        try:
            await asyncio.wait([waiting], timeout=seconds)
        finally:
            waiting.cancel()
    return event.is_set()
