"""Whether a lane can do a task as it is asked."""

import shutil
from collections.abc import Collection

from dexter.guard.limits import Limits
from dexter.runtime.settings import Settings
from dexter.swarm.lanes import claude, codex, pi
from dexter.swarm.lanes.access import access_for
from dexter.swarm.lanes.lane import Access, Lane
from dexter.swarm.task import Harness, Task
from dexter.system.errors import InputError
from dexter.tools import submit

LANES: dict[Harness, Lane] = {"claude": claude.LANE, "codex": codex.LANE, "pi": pi.LANE}
_UNSUPPORTED = ("files", "api_key", "continue_latest", "session", "fork")


def check(task: Task, settings: Settings, limits: Limits) -> None:
    """Raises `InputError` if the task, with its role applied, names a lane that cannot run.
    `limits` are the caps above it."""
    if task.harness:
        capped = limits.max_cost is not None or limits.max_tokens is not None
        admit(task.harness, task, settings, capped=capped)


def admit(
    name: Harness,
    task: Task,
    settings: Settings,
    *,
    capped: bool,
    ceiling: Collection[str] | None = None,
) -> Access:
    lane, own = LANES[name], task.limits
    if not shutil.which(name):
        raise InputError(f"There is no `{name}` command; run `npm install -g {lane.package}`.")
    for field in _UNSUPPORTED:
        if getattr(task, field):
            raise InputError(f"A task for {name} cannot have `{field}`; leave it out.")
    if task.schema is not None:
        if not lane.takes_schema:
            raise InputError(f"{name} cannot answer by a `schema`; leave it out.")
        submit.tool(task.schema)
    if task.model and (task.model.startswith("-") or not task.model.isprintable()):
        raise InputError(f"{task.model!r} is not a `model`; name one that {name} knows.")
    capped |= own.max_cost is not None or own.max_tokens is not None
    if capped and not settings.subagents.unmetered_lanes:
        raise InputError(
            f"{name} reports its spend only afterwards, so --max-cost and --max-tokens cannot "
            "hold; leave out `harness`, or accept that with the setting subagents.unmeteredLanes."
        )
    return access_for(lane, task, settings, ceiling)
