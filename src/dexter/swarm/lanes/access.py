"""A parent's rights, as far as another agent's command can keep to them."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from dexter.guard.rules import parse_rule
from dexter.runtime.settings import Settings
from dexter.swarm.lanes.lane import Access, Lane
from dexter.swarm.task import Task
from dexter.system.errors import InputError

_CHANGING = ("edit", "write", "bash")
_TOOLS = ("read", "grep", "find", "ls", *_CHANGING)


def access_for(
    lane: Lane, task: Task, settings: Settings, ceiling: Collection[str] | None
) -> Access:
    """`ceiling` holds the parent's tools. Raises `InputError` if the lane would get more."""
    name, permissions = task.harness, settings.permissions
    if settings.sandbox.enabled if task.sandbox is None else task.sandbox:
        raise InputError(f"{name} cannot run in the sandbox; leave out `harness`.")
    bans = {rule: parse_rule(rule) for rule in (*permissions.deny, *permissions.ask)}
    tools = _chosen(task, settings) & _matching(_TOOLS if ceiling is None else ceiling)
    tools -= _matching(pattern for kind, pattern in bans.values() if kind == "tool")
    mode = task.permissions or permissions.mode
    if lane.only_shell and not tools >= {"read", "bash"}:
        raise InputError(f"{name} needs the tools read and bash; allow them or use another lane.")
    if mode == "ask" or (lane.only_shell and not tools >= {"edit", "write"}):
        mode = "read-only"  # its questions cannot reach the user
    if mode == "read-only":
        tools -= {"edit", "write"} if lane.only_shell else set(_CHANGING)
    writes = mode != "read-only" and not tools.isdisjoint(_CHANGING)
    if writes and mode == "auto" and not lane.guards_writes:
        raise InputError(
            f"{name} never asks before it acts, so it cannot keep to the mode `auto`; use "
            "--permissions read-only or unrestricted."
        )
    at_risk = {"read": bool(tools), "write": writes, "bash": "bash" in tools}
    for rule, (kind, _) in bans.items():
        if at_risk.get(kind):
            raise InputError(f"{name} cannot keep to the rule {rule}; leave out `harness`.")
    allowed = map(parse_rule, permissions.allow)
    # Others would read an escaped star as a wildcard.
    commands = (text for kind, text in allowed if kind == "bash" and "\\" not in text)
    return Access(mode, tuple(sorted(tools)), tuple(commands))


def _chosen(task: Task, settings: Settings) -> set[str]:
    choice = settings.default_tools if task.tools is None else task.tools
    signed = [entry for entry in choice or () if entry.startswith(("+", "-"))]
    tools = set(_TOOLS) if choice is None or signed else _matching(choice)
    return tools - _matching([*task.exclude_tools, *(e[1:] for e in signed if e[0] == "-")])


def _matching(patterns: Iterable[str]) -> set[str]:
    return {name for pattern in patterns for name in _TOOLS if fnmatchcase(name, pattern.lower())}
