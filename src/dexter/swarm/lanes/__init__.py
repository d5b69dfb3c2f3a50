"""Other agents' commands, as a way to do a task."""

import shutil

from dexter.agent.result import Result
from dexter.guard.limits import Limits
from dexter.runtime.lineage import Lineage
from dexter.runtime.settings import Settings
from dexter.runtime.ui import UI
from dexter.swarm.reporter import Reporter
from dexter.swarm.task import Task
from dexter.system.errors import InputError


def check(task: Task, settings: Settings, limits: Limits) -> None:
    """Raises `InputError` if the task, with its role applied, names a lane that cannot run.
    `limits` are the caps above it."""
    if not task.harness:
        return
    if not shutil.which(task.harness):
        raise InputError(f"There is no `{task.harness}` command; install it.")
    capped = any(c.max_cost is not None or c.max_tokens is not None for c in (limits, task.limits))
    if capped and not settings.subagents.unmetered_lanes:
        raise InputError(
            f"{task.harness} cannot be stopped before it passes a cap; set "
            "`subagents.unmeteredLanes` to accept that."
        )


async def run_lane(task: Task, lineage: Lineage, ui: UI, reporter: Reporter) -> Result:
    return Result(status="failed", error=f"{task.harness} cannot be run")
