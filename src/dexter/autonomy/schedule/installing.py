"""Choosing a scheduler, proving that a job can run, and putting it in or taking it out."""

import asyncio
import os
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path

from dexter.autonomy.schedule import environment
from dexter.autonomy.schedule.crontab import Crontab
from dexter.autonomy.schedule.job import (
    JOB_FILE,
    RUN_FILE,
    STOP_SECONDS,
    Job,
    Run,
    SchedulerName,
    save,
)
from dexter.autonomy.schedule.launchd import Launchd
from dexter.autonomy.schedule.scheduler import Scheduler
from dexter.autonomy.schedule.systemd import Systemd
from dexter.system import processes
from dexter.system.errors import DexterError, InputError, LimitReached
from dexter.system.locks import holding
from dexter.system.paths import Place

SCHEDULERS: dict[SchedulerName, Scheduler] = {
    "launchd": Launchd(),
    "systemd": Systemd(),
    "cron": Crontab(),
}
"""In the order of preference."""
_LOCK_SECONDS = 120
_POLL_SECONDS = 0.05


async def choose(wanted: SchedulerName | None) -> SchedulerName:
    """The first that works without a caveat, else the first that works."""
    obstacles, usable = [], []
    for name in [wanted] if wanted else SCHEDULERS:
        if obstacle := await SCHEDULERS[name].obstacle():
            obstacles.append(obstacle)
        elif SCHEDULERS[name].caveat():
            usable.append(name)
        else:
            return name
    if usable:
        return usable[0]
    cause = ", and ".join(obstacles)
    if wanted:
        raise InputError(f"{wanted} cannot be used, since {cause}; choose another --scheduler.")
    raise InputError(f"No scheduler can be used, since {cause}; install cron.")


async def prove(job: Job, tell: Callable[[str], None]) -> None:
    """Start it as a scheduler would, but only to try what a run tries before it spends."""
    output = bytearray()
    with tempfile.TemporaryDirectory() as folder:
        save(path := Path(folder, JOB_FILE), job)
        command = processes.program(job.command("scheduled", str(path), "--try-only"))
        process = processes.Process(command, Path("/"), environment.bare(), output.extend)
        try:
            code = await process.wait()  # a check has its own time limit
        finally:
            await process.end()
    if said := output.decode(errors="replace").strip():
        tell(said)
    if code == LimitReached.exit_code:
        raise LimitReached("Nothing was installed, since no run can start now; see above.")
    if code:
        raise InputError(
            "Nothing was installed, since the trial failed; correct what is said above, and if "
            "that needs a variable of this shell, keep it with --env NAME."
        )


async def install(job: Job, state: Path) -> None:
    """If the scheduler refuses it, the schedule that was there before is put back."""
    async with _in_turn():
        before = _readable_job(state)
        if not before or (before.scheduler, before.files) != (job.scheduler, job.files):
            await _take_out(before, state)
        try:
            await _put_in(job, state)
        except DexterError:
            with suppress(DexterError):
                await _take_out(job, state)
            (state / JOB_FILE).unlink(missing_ok=True)
            if before:
                with suppress(DexterError):
                    await _put_in(before, state)
            raise


async def uninstall(state: Path) -> bool:
    """Whether there was a schedule. Its run is ended too, and its log stays."""
    async with _in_turn():
        found = await _take_out(_readable_job(state), state) or (state / JOB_FILE).exists()
        (state / JOB_FILE).unlink(missing_ok=True)
        await _end_run(state)
        (state / RUN_FILE).unlink(missing_ok=True)
        return found


def _readable_job(state: Path) -> Job | None:
    with suppress(InputError):
        return Job.of(state)
    return None


async def _put_in(job: Job, state: Path) -> None:
    save(state / JOB_FILE, job)  # first, so that no entry is ever without its record
    await SCHEDULERS[job.scheduler].add(job.entry(state))


async def _take_out(job: Job | None, state: Path) -> bool:
    """Without a record, which may have been deleted, every scheduler is looked into."""
    if job:
        return await SCHEDULERS[job.scheduler].remove(state.name, list(map(Path, job.files)))
    found = False
    for scheduler in SCHEDULERS.values():
        with suppress(DexterError):
            found |= await scheduler.remove(state.name, scheduler.files(state.name))
    return found


async def _end_run(state: Path) -> None:
    with suppress(ProcessLookupError):
        if (run := Run.of(state)) and run.alive:
            os.kill(run.pid, signal.SIGTERM)
            deadline = time.monotonic() + 2 * STOP_SECONDS
            while run.alive:
                if time.monotonic() > deadline:
                    raise DexterError(f"The schedule is gone, but not process {run.pid}; end it.")
                await asyncio.sleep(_POLL_SECONDS)


def _in_turn() -> AbstractAsyncContextManager[None]:
    """A crontab is read, changed and written whole."""
    path = Place.LOCKS.path / "schedules"
    busy = DexterError(f"Another Dexter has held {path} for {_LOCK_SECONDS} s; end it.")
    return holding(path, _LOCK_SECONDS, busy)
