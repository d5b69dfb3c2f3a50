"""From an entry and the run's flags to a task."""

import os
from contextlib import suppress

from msgspec import structs
from msgspec.structs import replace

from dexter.ai.model import THINKING_LEVELS
from dexter.guard.limits import Limits
from dexter.runtime.options import Options
from dexter.swarm.fanout.entries import Entry
from dexter.swarm.roles import DEFAULT, Roles
from dexter.swarm.task import Task
from dexter.system.errors import InputError


def directory_of(entry: Entry, flags: Options) -> str:
    return os.path.join(flags.cwd or ".", os.path.expanduser(entry.cwd or ""))


def task_of(entry: Entry, flags: Options, roles: Roles) -> Task:
    """Before its role is applied. The entry beats the flags, and of the caps only turns are a
    task's own."""
    agent, harness = entry.agent or (None if entry.harness else DEFAULT), entry.harness
    with suppress(InputError):  # whoever applies the role reports it
        harness = harness or roles.named(agent or DEFAULT).harness
    if harness:  # our models' names mean nothing to another command
        flags = replace(flags, model=None, thinking=None, api_key=None)
    if (entry.model or "").rpartition(":")[2].lower() in THINKING_LEVELS:
        flags = replace(flags, thinking=None)
    own = replace(
        flags,
        cwd=directory_of(entry, flags),
        model=entry.model or flags.model,
        thinking=entry.thinking or flags.thinking,
        schema=flags.schema if entry.schema is None else entry.schema,
        limits=Limits(max_turns=flags.limits.max_turns),
    )
    return Task(
        entry.task,
        agent=agent,
        isolation=entry.isolation,
        harness=entry.harness,
        **structs.asdict(own),
    )


def with_role(task: Task, roles: Roles) -> Task:
    """`--tools +name,-name` changes a role's list, where plain names replace it."""
    changes = [name for name in task.tools or () if name.startswith(("+", "-"))]
    if not changes or changes != list(task.tools or ()):
        return roles.cast(task)
    cast = roles.cast(replace(task, tools=None))
    if cast.tools is None or any(name.startswith(("+", "-")) for name in cast.tools):
        return replace(cast, tools=[*(cast.tools or ()), *changes])
    added, removed = ([name[1:] for name in changes if name[0] == sign] for sign in "+-")
    return replace(cast, tools=[*cast.tools, *added], exclude_tools=[*cast.exclude_tools, *removed])
