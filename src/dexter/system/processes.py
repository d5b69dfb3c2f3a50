"""The one way to start a process that must not outlive us.

Each runs in a session of its own, with no terminal and no input, and is ended with everything that
it started. Only a process that calls `setsid` itself gets away.
"""

import asyncio
import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from dexter.system import pids, title, watcher
from dexter.system.errors import LinkLost
from dexter.system.supervised import TERM_GRACE_SECONDS as TERM_GRACE_SECONDS
from dexter.system.supervised import Process as Process
from dexter.system.supervised import start_leader

MAX_CAPTURED_BYTES = 16 * 1024 * 1024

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


def piped(argv: Sequence[str], terminal: bool) -> "subprocess.Popen[bytes]":
    """A program on three pipes, which ends when its input does. Its starter ends it and calls
    `watcher.disown`. With `terminal` it keeps ours, to ask the user, and ignores Ctrl-C."""
    title.before_command()
    deaf = ["/bin/sh", "-c", 'trap "" INT QUIT; exec "$@"', "sh"] * terminal
    pipe = subprocess.PIPE
    process = subprocess.Popen(
        [*deaf, *argv], stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=not terminal
    )
    watcher.adopt(process.pid)
    return process


class Running(Protocol):
    """A `Process`, on this machine or another."""

    lost: str | None
    """Why its end will never be known, if the link to its machine dropped."""

    @property
    def gone(self) -> "asyncio.Future[None]": ...

    @property
    def returncode(self) -> int | None: ...

    @property
    def alive(self) -> bool: ...

    async def wait(self) -> int: ...

    def stop(self) -> None: ...

    async def end(self) -> None: ...


Start = Callable[[Command, Path, Mapping[str, str], Callable[[bytes], None]], Running]


class Resident:
    """A command that can be started and ended with no event loop. Its owner reads `output`."""

    def __init__(
        self, command: Command, cwd: Path, env: Mapping[str, str], inherited: Sequence[int]
    ) -> None:
        self._leader, self.output = start_leader(command, cwd, env, inherited)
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
    start: Start = Process,
) -> Finished:
    """Run a command to its end and collect its output."""
    output = bytearray()

    def collect(data: bytes) -> None:
        if len(output) <= max_bytes:
            output.extend(data)
        if len(output) > max_bytes:
            process.stop()

    process = start(command, cwd, env, collect)
    code = None
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                code = await process.wait()
    finally:
        process.stop()
    await process.end()
    if process.lost:
        raise LinkLost(f"{process.lost} The command may have run.")
    text = output[:max_bytes].decode(errors="replace")
    return Finished(None if len(output) > max_bytes else code, text)
