"""The one way to start a process that must not outlive us.

Each runs in a session of its own, with no terminal and no input, and is ended with everything that
it started. Only a process that calls `setsid` itself gets away.
"""

import asyncio
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from dexter.system import pids, title, watcher

TERM_GRACE_SECONDS = 2.0
DRAIN_SECONDS = 0.1
MAX_CAPTURED_BYTES = 16 * 1024 * 1024
_READ_BYTES = 256 * 1024
_SWEEP_SECONDS = 1.0
_POLL_SECONDS = 0.02

# The shell gets the watcher's pipe as stdin, because `sh` cannot name a descriptor above 9.
# Stderr is joined anew because a launcher may keep it for its own complaints.
_REGISTER = 'echo "+$$" >&0; exec </dev/null 2>&1; '


class Command(Struct, frozen=True):
    """What a `Process` runs. Make one with `program` or `script`."""

    argv: list[str]
    variables: dict[str, str] = {}


def program(argv: Sequence[str], *, keep_stderr: bool = True) -> Command:
    redirect = "" if keep_stderr else " 2>/dev/null"
    return posix(f'exec "$@"{redirect}', argv)


def posix(source: str, arguments: Sequence[str]) -> Command:
    """Our own `sh` source, which gets the arguments as `"$@"`."""
    return Command(["/bin/sh", "-c", _REGISTER + source, "sh", *arguments])


def conversing(argv: Sequence[str], stdin: int, stdout: int) -> Command:
    """A program that reads and writes these inherited pipes, so that `on_output` gets only its
    stderr."""
    redirect = f"</dev/fd/{stdin} >/dev/fd/{stdout}"
    return posix(f'exec "$@" {redirect}', argv)


def script(shell: str, source: str) -> Command:
    """The source is not an argument, or each `pgrep -f` in it would find its own shell."""
    run = '_dexter_source=$DEXTER_SOURCE; unset DEXTER_SOURCE; eval "$_dexter_source"'
    argv = [shell, "-c", _REGISTER + run, os.path.basename(shell)]
    return Command(argv, {"DEXTER_SOURCE": source})


def through(launcher: str, command: Command) -> Command:
    """`launcher` is shell source that starts `command`, which it gets as `"$@"`.

    The launcher registers the session. The command's own attempt goes to /dev/null, since in a
    sandbox its id is another, and it must not be able to name sessions for the watcher to kill.
    """
    source = f"{_REGISTER}exec <>/dev/null; {launcher}"
    return Command(["/bin/sh", "-c", source, "sh", *command.argv], command.variables)


def unwatched(command: Command) -> Command:
    """A brief one that must not be cut in half, and so is left to finish if we are killed."""
    argv = ["/bin/sh", "-c", 'exec "$@" <>/dev/null', "sh", *command.argv]
    return Command(argv, command.variables)


class Process:
    """A running command whose stdout and stderr go, merged, to `on_output`."""

    def __init__(
        self,
        command: Command,
        cwd: Path,
        env: Mapping[str, str],
        on_output: Callable[[bytes], None],
        inherited: Sequence[int] = (),
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_output = on_output
        self._leader, self._reader = _start(command, cwd, env, inherited)
        self.session = self._leader.pid
        self._exited = asyncio.Event()
        self._output_closed = asyncio.Event()
        self._stopping = asyncio.Event()
        self._was_empty = False
        """Nothing was left of the session when it was asked to end."""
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
        await _within(DRAIN_SECONDS, self._output_closed)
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

    async def _supervise(self) -> None:
        try:
            while not await _within(_SWEEP_SECONDS, self._stopping):
                if self._exited.is_set() and not pids.members(self.session):
                    break
            else:
                await self._kill_after_grace()
            await _within(DRAIN_SECONDS, self._output_closed)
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
        if data := os.read(self._reader, _READ_BYTES):
            self._on_output(data)
        else:
            self._close_output()

    def _close_output(self) -> None:
        if not self._output_closed.is_set():
            self._loop.remove_reader(self._reader)
            os.close(self._reader)
            self._output_closed.set()


class Resident:
    """A command that can be started and ended with no event loop. Its owner reads `output`."""

    def __init__(
        self, command: Command, cwd: Path, env: Mapping[str, str], inherited: Sequence[int]
    ) -> None:
        self._leader, self.output = _start(command, cwd, env, inherited)
        self._adopted: set[int] = set()

    @property
    def returncode(self) -> int | None:
        return self._leader.poll()

    def adopt(self, child: int) -> None:
        """If it has left for a session of its own, that ends with this one. Call it again once the
        child has ended, so that an empty session is forgotten."""
        live = set(filter(pids.members, {*self._adopted, child}))
        for session in live - self._adopted:
            watcher.add_session(session)
        for session in self._adopted - live:
            watcher.release(session)
        self._adopted = live

    def kill(self) -> None:
        """Once only. It also ends what the command has started, and closes `output`."""
        for session in (self._leader.pid, *self._adopted):
            pids.kill_session(session)
            watcher.release(session)
        self._leader.wait()
        os.close(self.output)


def _start(
    command: Command, cwd: Path, env: Mapping[str, str], inherited: Sequence[int]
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
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()
    return event.is_set()


class Finished(Struct, frozen=True):
    """What a command left behind."""

    code: int | None
    """The exit status, or None if it was stopped for its time or the size of its output."""
    output: str


async def run(
    command: Command,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    max_bytes: int = MAX_CAPTURED_BYTES,
) -> Finished:
    """Run a command to its end and collect its output."""
    output = bytearray()

    def collect(data: bytes) -> None:
        if len(output) <= max_bytes:
            output.extend(data)
        if len(output) > max_bytes:
            process.stop()

    process = Process(command, cwd, env, collect)
    code = None
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                code = await process.wait()
    finally:
        process.stop()
    await process.end()
    text = output[:max_bytes].decode(errors="replace")
    return Finished(None if len(output) > max_bytes else code, text)
