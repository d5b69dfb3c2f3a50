"""What a scheduler starts: the job's run in the job's environment, with a log that stays small."""

import asyncio
import os
import signal
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from dexter.autonomy.schedule.job import LOG_FILE, RUN_FILE, STOP_SECONDS, Job, Run, save
from dexter.system import pids, processes
from dexter.system.clock import epoch_ms, iso_now
from dexter.system.errors import InputError
from dexter.system.files import open_private, write_all
from dexter.system.locks import try_lock

MAX_LOG_BYTES = 1024 * 1024
"""For the log, and again for the one before it."""
_SIGNAL_EXIT = 128


async def fire(job: Job, state: Path) -> int:
    """The run's exit code. While one is under way, another start does nothing."""
    folder = os.open(state, os.O_RDONLY)
    try:
        return await _logged(job, state) if try_lock(folder) else 0
    finally:
        os.close(folder)


def append(log: Path, data: bytes) -> None:
    """A full disk costs the log, and not the run."""
    with suppress(OSError):
        if log.exists() and log.stat().st_size + len(data) > MAX_LOG_BYTES:
            log.replace(log.with_name(f"{log.name}.1"))
        fd = open_private(log, os.O_WRONLY | os.O_APPEND)
        try:
            write_all(fd, data[-MAX_LOG_BYTES:])
        finally:
            os.close(fd)


async def _logged(job: Job, state: Path) -> int:
    log, code = state / LOG_FILE, _SIGNAL_EXIT + signal.SIGTERM
    run = Run(pid=os.getpid(), birth=pids.birth(os.getpid()), started=epoch_ms())
    save(state / RUN_FILE, run)
    append(log, f"--- {iso_now()} started\n".encode())
    try:
        code = await _run(job, log)
    finally:
        append(log, f"--- {iso_now()} ended with exit code {code}\n".encode())
        save(state / RUN_FILE, replace(run, code=code))
    return code


async def _run(job: Job, log: Path) -> int:
    command = processes.program(job.command(*job.arguments))
    try:
        process = processes.Process(
            command, Path(job.cwd), job.environment, lambda data: append(log, data)
        )
    except OSError as error:
        said = f"dexter: Cannot enter {job.cwd} ({error.strerror}); see `dexter doctor`.\n"
        append(log, os.fsencode(said))
        return InputError.exit_code
    try:
        code = await process.wait()
    except asyncio.CancelledError:
        with suppress(ProcessLookupError, TimeoutError):
            os.kill(process.session, signal.SIGTERM)  # it alone, so that it can still use git
            await asyncio.wait_for(process.wait(), STOP_SECONDS)
        raise
    finally:
        await process.end()
    return code if code >= 0 else _SIGNAL_EXIT - code
