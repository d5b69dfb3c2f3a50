"""What holds unattended loops back: locks, pauses, and schedules that do not work."""

import asyncio
import shlex
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from dexter.autonomy import status_log
from dexter.autonomy.pause import pause_file, pause_files
from dexter.autonomy.repository import Repository
from dexter.autonomy.schedule import times
from dexter.autonomy.schedule.job import JOB_FILE, scheduled_states
from dexter.autonomy.schedule.status import Schedule, schedule_in
from dexter.doctor.finding import Context, Finding
from dexter.system import git, pids
from dexter.system.errors import InputError, LimitReached
from dexter.system.locks import is_held
from dexter.system.units import age

STALE_LOCK_SECONDS = 600
"""Editors take git's lock too, briefly, and are not called git."""
SILENT_SECONDS = 300


async def locks(context: Context) -> AsyncIterator[Finding]:
    """Dexter's own are the kernel's, so none goes stale."""
    known = _repositories(context)
    found = [_holder(repository) for repository in known if is_held(repository.sign)]
    with suppress(InputError):
        found += _gits_lock(Repository.at(context.cwd))
    for finding in found or [Finding("ok", "No loop is running, and no lock is stale.")]:
        yield finding


def _holder(repository: Repository) -> Finding:
    beat, where = status_log.heartbeat(repository), repository.checkout
    if not beat or not beat.running:
        return Finding("ok", f"A loop is at work on {where}.")
    who = f"{beat.loop} (process {beat.pid})"
    if (silent := time.time() - beat.time / 1000) > SILENT_SECONDS:
        remedy = f"If it is not just suspended, run `kill {beat.pid}`; its work can be resumed."
        return Finding("warning", f"{who} holds {where}, and was last heard {age(silent)}.", remedy)
    return Finding("ok", f"{who} is at work on {where}.")


def _gits_lock(repository: Repository) -> Iterator[Finding]:
    folders = git.folders(checkout := repository.checkout)
    lock = (folders[0] if folders else repository.shared) / "index.lock"
    with suppress(FileNotFoundError):
        old = time.time() - lock.stat().st_mtime > STALE_LOCK_SECONDS
        if old and not is_held(repository.sign) and not pids.working_in(str(checkout), "git"):
            text = f"{lock} was left by a git that no longer runs."
            yield Finding("broken", text, "Delete it.", partial(asyncio.to_thread, lock.unlink))


async def pauses(context: Context) -> AsyncIterator[Finding]:
    """A pause is the user's own brake, so `--fix` never lifts one."""
    owners = {pause_file(known): str(known.checkout) for known in _repositories(context)}
    for path in (present := pause_files()):
        what, word = (owners[path], owners[path]) if path in owners else ("a repository", "--all")
        what = "every repository" if path == pause_file() else what
        remedy = f"Run `dexter keepalive resume {shlex.quote(word)}` when you want them to go on."
        yield Finding("warning", f"Loops are paused for {what}.", remedy)
    if not present:
        yield Finding("ok", "Nothing is paused.")


async def schedules(context: Context) -> AsyncIterator[Finding]:
    for state in (states := scheduled_states()):
        try:
            if schedule := await schedule_in(state):
                yield _judged(schedule)
        except InputError:
            remedy = "Run `dexter keepalive install` or `stop` in its repository."
            yield Finding("broken", f"{state / JOB_FILE} is damaged, or a later Dexter's.", remedy)
    if not states:
        yield Finding("ok", "There is no schedule.")


def _judged(schedule: Schedule) -> Finding:
    what, run = f"The schedule of {schedule.cwd}", schedule.last_run
    if schedule.fault:
        stop = f"`dexter keepalive stop {shlex.quote(schedule.cwd)}`"
        again = "`dexter keepalive install` there, or " * Path(schedule.cwd).is_dir()
        text = f"{what} starts nothing, since {schedule.fault}."
        return Finding("broken", text, f"Run {again}{stop}.")
    if run and not run.running and run.exit_code != 0:
        remedy = f"Read the end of {schedule.log}."
        if run.exit_code == InputError.exit_code:
            return Finding("broken", f"{what} could not start its last run.", remedy)
        endings = {None: "was killed", LimitReached.exit_code: "was held by a cap, pause or lock"}
        ending = endings.get(run.exit_code, f"ended with exit code {run.exit_code}")
        return Finding("warning", f"The last scheduled run in {schedule.cwd} {ending}.", remedy)
    if schedule.caveat:
        return Finding.of("warning", f"{what} may start nothing. {schedule.caveat}", "")
    return Finding("ok", f"{what} runs {times.in_words(schedule.every_minutes)}.")


def _repositories(context: Context) -> list[Repository]:
    known = status_log.repositories()
    with suppress(InputError):
        known.append(Repository.at(context.cwd))
    return list({repository.shared: repository for repository in known}.values())
