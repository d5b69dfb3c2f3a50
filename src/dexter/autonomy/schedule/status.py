"""How a repository's schedule and loops stand. Looking takes no lock and changes nothing."""

import os
from pathlib import Path

from msgspec import Struct

from dexter.autonomy import status_log
from dexter.autonomy.pause import pause_file
from dexter.autonomy.repository import Repository
from dexter.autonomy.schedule.installing import SCHEDULERS
from dexter.autonomy.schedule.job import LOG_FILE, Job, Run, SchedulerName
from dexter.system.errors import DexterError
from dexter.system.locks import is_held
from dexter.system.text import one_line

LAST_RECORDS = 5


class LastRun(Struct, frozen=True, rename="camel"):
    started: int
    """Epoch milliseconds."""
    running: bool
    exit_code: int | None
    """None while it runs, and after a kill."""


class Schedule(Struct, frozen=True, kw_only=True, rename="camel"):
    scheduler: SchedulerName
    every_minutes: int
    cwd: str
    arguments: list[str]
    variables: list[str]
    """Only their names, since a proxy's address can hold a password."""
    log: str
    fault: str | None
    """Why no run will start."""
    caveat: str | None
    last_run: LastRun | None


class Status(Struct, frozen=True, kw_only=True, rename="camel"):
    repository: str
    schedule: Schedule | None
    paused_by: list[str]
    locked: bool
    heartbeat: status_log.Heartbeat | None
    guards: status_log.Brakes | None
    """Those of the latest keepalive run."""
    spend: status_log.Recent
    records: list[status_log.Entry]


class Unreadable(Struct, frozen=True):
    """A repository that has no status, since one of its files is damaged."""

    repository: str
    reason: str


async def status_of(repository: Repository) -> Status:
    brakes = status_log.brakes(repository)
    return Status(
        repository=str(repository.checkout),
        schedule=await schedule_in(repository.state),
        paused_by=[str(path) for path in (pause_file(), pause_file(repository)) if path.exists()],
        locked=is_held(repository.sign),
        heartbeat=status_log.heartbeat(repository),
        guards=brakes if brakes.caps else None,
        spend=status_log.recent(repository),
        records=status_log.entries(repository, LAST_RECORDS),
    )


async def schedule_in(state: Path) -> Schedule | None:
    if not (job := Job.of(state)):
        return None
    run = Run.of(state)
    return Schedule(
        scheduler=job.scheduler,
        every_minutes=job.every,
        cwd=job.cwd,
        arguments=job.arguments,
        variables=sorted(job.environment),
        log=str(state / LOG_FILE),
        fault=await _fault(job, state),
        caveat=SCHEDULERS[job.scheduler].caveat(),
        last_run=LastRun(run.started, run.alive, run.code) if run else None,
    )


async def _fault(job: Job, state: Path) -> str | None:
    if not os.path.isdir(job.cwd):
        return "its folder is gone"
    if not os.access(job.python, os.X_OK):
        return f"its Python, {job.python}, is gone"
    scheduler = SCHEDULERS[job.scheduler]
    try:
        if obstacle := await scheduler.obstacle():
            return obstacle
        held = await scheduler.holds(state.name)
    except DexterError as error:
        return one_line(str(error).rpartition(";")[0])
    return None if held else f"{job.scheduler} does not have it, or has it switched off"
