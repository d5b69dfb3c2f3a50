"""Whether a lane can do a task as it is asked."""

import shutil

from msgspec.structs import replace

from dexter.guard.limits import caps_spend
from dexter.runtime.lineage import ALONE, Lineage
from dexter.runtime.settings import Settings
from dexter.swarm.lanes import claude, codex, pi
from dexter.swarm.lanes.access import access_for
from dexter.swarm.lanes.lane import Access, Lane
from dexter.swarm.task import Harness, Task
from dexter.system.errors import InputError
from dexter.tools import submit

LANES: dict[Harness, Lane] = {"claude": claude.LANE, "codex": codex.LANE, "pi": pi.LANE}
_UNSUPPORTED = ("files", "api_key", "continue_latest", "session", "fork")


def admit(task: Task, settings: Settings, lineage: Lineage = ALONE, *, capped: bool) -> Access:
    """Raises `InputError` if the lane that the task names cannot run. Its role has been applied,
    and `capped` says whether a cap on spend lies above it."""
    name, held, settings = task.harness, lineage.options(task), lineage.settings(settings)
    assert name
    lane, task = LANES[name], replace(task, permissions=held.permissions, sandbox=held.sandbox)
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
    if (capped or caps_spend(task.limits)) and not settings.subagents.unmetered_lanes:
        raise InputError(
            f"{name} reports its spend only afterwards, so --max-cost and --max-tokens cannot "
            "hold; leave out `harness`, or accept that with the setting subagents.unmeteredLanes."
        )
    return access_for(lane, task, settings, lineage.rights.tools if lineage.rights else None)
