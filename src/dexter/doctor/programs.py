"""The programs and packages that Dexter builds on."""

import re
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path

from dexter.ai import cloud
from dexter.autonomy.schedule.job import Job, scheduled_states
from dexter.doctor.finding import Context, Finding, Status
from dexter.extensions.local.extra import require_extra
from dexter.guard.places import Places
from dexter.guard.sandbox import Sandbox
from dexter.guard.settings import SandboxSettings
from dexter.runtime.loading import find_project
from dexter.runtime.settings import load_settings
from dexter.swarm.cluster import extra as cluster
from dexter.system import git as checkouts
from dexter.system.errors import InputError
from dexter.system.git_command import Git
from dexter.system.paths import project_root

OLDEST_GIT = (2, 30)
"""It brought `rev-parse --end-of-options`."""
EXTRAS: dict[str, Callable[[], None]] = {
    "local": require_extra,
    "cloud": cloud.require_extra,
    "cluster": cluster.require_extra,
}
"""Each raises `InputError` with the command that installs it."""


async def sandbox(context: Context) -> AsyncIterator[Finding]:
    """In an empty folder, since a sandbox puts placeholders into its project."""
    wanted = SandboxSettings()
    with suppress(InputError):
        wanted = load_settings(find_project(context.cwd, None).folder).sandbox
    try:
        with tempfile.TemporaryDirectory() as folder:
            trial = Sandbox(Places(Path(folder).resolve()), wanted)
            try:
                await trial.start()
            finally:
                await trial.close()
    except InputError as error:
        status: Status = "broken" if wanted.enabled or _schedule_needs_it() else "warning"
        yield Finding.of(status, str(error), "Correct that, or use --no-sandbox.")
    else:
        yield Finding("ok", "A command ran in the sandbox.")


def _schedule_needs_it() -> bool:
    for state in scheduled_states():
        with suppress(InputError):
            if (job := Job.of(state)) and "--no-sandbox" not in job.arguments:
                return True
    return False


async def git(context: Context) -> AsyncIterator[Finding]:
    said = await Git(context.cwd).text("version")
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < OLDEST_GIT:
        oldest = ".".join(map(str, OLDEST_GIT))
        yield Finding("broken", f"{said} is too old.", f"Install {oldest} or later.")
        return
    if checkouts.top(root := project_root(context.cwd)) != root:
        yield Finding("ok", f"{said}. This folder is not in a repository.")
    elif (ran := await Git(root).attempt("rev-list", "-n1", "--all")).code:
        remedy = "Run `git status` there, and follow its advice."
        yield Finding("broken", f"Git cannot read {root} ({ran.cause}).", remedy)
    else:
        yield Finding("ok", f"{said} can read {root}.")


async def extras(context: Context) -> AsyncIterator[Finding]:
    """One that is missing is no fault."""
    for name, check in EXTRAS.items():
        try:
            check()
        except InputError as error:
            how = Finding.of("optional", str(error), "").remedy
            yield Finding("optional", f"{name} is not installed.", how)
        else:
            yield Finding("ok", f"{name} is installed.")
