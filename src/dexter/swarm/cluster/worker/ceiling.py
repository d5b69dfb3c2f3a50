"""What a task may do on a worker: no more than its client may, and no more than the worker lets."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from dexter.guard.limits import Limits
from dexter.guard.settings import PermissionSettings, SandboxSettings, stricter
from dexter.runtime.lineage import Lineage, Rights
from dexter.runtime.loading import find_project
from dexter.runtime.options import Options
from dexter.runtime.settings import load_settings
from dexter.runtime.tool_choice import JOB_CONTROL, ToolChoice
from dexter.swarm.cluster.transfer.manifest import Terms
from dexter.swarm.task import Task

_ANY = Rights(PermissionSettings("unrestricted"), SandboxSettings(), ("*",), unmetered_lanes=True)


def lowered(task: Task, terms: Terms, flags: Options) -> tuple[Task, Lineage, Limits]:
    """`flags` are the worker's. Its settings are read anew for each task."""
    approve = bool(flags.approve) and task.approve is not False
    own, theirs = load_settings(), terms.rights or _ANY
    project = find_project(Path(task.cwd or "."), approve).folder
    settings = load_settings(project) if project else own
    mode = flags.permissions or stricter(own.permissions.mode, settings.permissions.mode)
    choice = own.default_tools
    signed = [entry for entry in choice or () if entry.startswith(("+", "-"))]
    rights = Rights(
        _permissions(replace(settings.permissions, mode=mode), theirs.permissions),
        _sandbox(replace(settings.sandbox, enabled=flags.sandbox is not False), theirs.sandbox),
        theirs.tools if choice is None or signed else _tools(choice, theirs.tools),
        own.subagents.unmetered_lanes and theirs.unmetered_lanes,
    )
    task = replace(
        task,
        approve=approve,
        exclude_tools=[*task.exclude_tools, *(entry[1:] for entry in signed if entry[0] == "-")],
        extensions=[name for name in task.extensions if str(name).startswith("builtin:")],
    )
    asked, most = terms.limits, own.subagents
    limits = replace(
        asked,
        max_depth=_fewer(asked.max_depth, most.max_depth),
        max_agents=_fewer(asked.max_agents, most.max_agents),
    )
    return task, Lineage(rights=rights, patient=terms.patient), limits


def _permissions(own: PermissionSettings, theirs: PermissionSettings) -> PermissionSettings:
    return PermissionSettings(
        mode=stricter(own.mode, theirs.mode),
        allow=_both(own.allow, theirs.allow),
        ask=_either(own.ask, theirs.ask),
        deny=_either(own.deny, theirs.deny),
    )


def _sandbox(own: SandboxSettings, theirs: SandboxSettings) -> SandboxSettings:
    """A client's that is off has no say. Ours holds even then, since a task can ask for it."""
    if not theirs.enabled:
        return own
    return SandboxSettings(
        enabled=True,
        network=own.network and theirs.network,
        writable=_both(own.writable, theirs.writable),
        readable=_both(own.readable, theirs.readable),
        hidden=_either(own.hidden, theirs.hidden),
    )


def _tools(own: Sequence[str], theirs: Sequence[str]) -> tuple[str, ...]:
    choice = ToolChoice(own, (), theirs)
    return tuple(
        name
        for name in _either(theirs, (*own, *JOB_CONTROL))
        if (choice.allows_all(name[:-1]) if name.endswith("*") else choice.allows(name))
    )


def _both(own: Sequence[str], theirs: Sequence[str]) -> tuple[str, ...]:
    return tuple(entry for entry in own if entry in theirs)


def _either(own: Sequence[str], theirs: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*own, *theirs]))


def _fewer(asked: int | None, most: int) -> int:
    return most if asked is None else min(asked, most)
