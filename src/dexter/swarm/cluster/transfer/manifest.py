"""A run's tasks as workers get them: without the client's keys, environment and paths."""

import hashlib
import os
import socket
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, convert, field
from msgspec.structs import replace

from dexter.ai.image_types import MAX_SOURCE_BYTES
from dexter.guard.limits import Limits
from dexter.guard.places import Places, real, within
from dexter.guard.rules import anchored, parse_rule, rule_for
from dexter.runtime.lineage import Rights
from dexter.swarm.task import Task
from dexter.system import git
from dexter.system.errors import InputError
from dexter.system.files import read_user_bytes
from dexter.system.paths import agent_dir

MAX_ATTACHED_BYTES = 128 << 20
_CARRIED = (
    *("model", "thinking", "tools", "exclude_tools", "system_prompt", "append_system_prompt"),
    *("context_files", "extensions", "discover_extensions", "discover_skills", "mcp"),
    *("discover_prompt_templates", "limits", "schema", "save", "permissions", "sandbox"),
    *("approve", "agent", "isolation", "harness"),
)
"""A field that is not named stays at home."""


class Terms(Struct, frozen=True, kw_only=True):
    """What holds for all the tasks of a run."""

    rights: Rights | None = None
    """Of the agent above, if they are subagents."""
    depth: int = 0
    limits: Limits = Limits()
    """They say which units are capped, and how deep and how many subagents may be."""
    patient: bool = False


class Attached(Struct, frozen=True):
    name: str
    content: bytes


class Listed(Struct, frozen=True, array_like=True):
    kind: int
    prompt: str
    files: tuple[int, ...] = ()


def folder_mark() -> str:
    """The same for processes that share an agent folder, and so one `dexter usage`."""
    return hashlib.sha256(os.fsencode(f"{socket.gethostname()}:{real(agent_dir())}")).hexdigest()


class Manifest(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    terms: Terms
    tasks: list[Listed]
    kinds: list[dict[str, Any]]
    """The other fields of a task, which most have in common. `cwd` starts at the checkout."""
    attached: list[Attached]
    head: str = ""
    """Where isolated tasks start. The others start from the shipment's parent."""
    notes: tuple[str, ...] = ()
    """Sentences on what a worker's copy lacks."""
    isolated_notes: tuple[str, ...] = ()
    key: bytes = b""
    """See `sealing.py`."""
    folder: str = field(default_factory=folder_mark)

    def task(self, number: int) -> Task:
        """Without its files."""
        kind, prompt = self.kinds[self.tasks[number].kind], self.tasks[number].prompt
        fields = {name: kind[name] for name in (*_CARRIED, "flags", "cwd")}
        fields["limits"] = convert(kind["limits"], Limits)
        return Task(prompt, **fields)

    def notes_for(self, number: int) -> tuple[str, ...]:
        isolated = self.kinds[self.tasks[number].kind]["isolation"]
        return self.isolated_notes if isolated else self.notes


def manifest_of(tasks: Sequence[Task], terms: Terms, checkout: Path) -> Manifest:
    """The tasks' roles have been applied. Raises `InputError` if one cannot travel."""
    places = Places(checkout)
    kinds: dict[str, tuple[int, dict[str, Any]]] = {}
    attached: list[Attached] = []

    @cache
    def inside(cwd: str | Path | None) -> str:
        path = real(Path(os.path.expanduser(cwd or ".")))
        if not os.path.isdir(path) or git.top(path) != checkout or within(path, checkout / ".git"):
            raise InputError(f"{path} is not a folder of the repository {checkout}; name one.")
        return str(path.relative_to(checkout))

    @cache
    def attach(path: Path) -> int:
        if places.holds_keys(path) or places.holds_keys(real(path)):
            raise InputError(f"{path} holds keys, which stay on this machine; do not attach it.")
        attached.append(Attached(path.name, read_user_bytes(path, MAX_SOURCE_BYTES)))
        if sum(len(file.content) for file in attached) > MAX_ATTACHED_BYTES:
            raise InputError(f"The files are over {MAX_ATTACHED_BYTES >> 20} MB; attach fewer.")
        return len(attached) - 1

    listed = []
    for number, task in enumerate(tasks, 1):
        try:
            _require_portable(task)
            cwd = inside(task.cwd)
            files = tuple(attach(checkout / cwd / os.path.expanduser(f)) for f in task.files)
        except InputError as error:
            raise InputError(f"Task {number}: " * (len(tasks) > 1) + str(error)) from None
        fields = {name: getattr(task, name) for name in _CARRIED}
        fields |= {"cwd": cwd, "flags": dict(task.flags)}
        kind = kinds.setdefault(repr(fields), (len(kinds), fields))[0]
        listed.append(Listed(kind, task.prompt, files))
    return Manifest(
        terms=replace(terms, rights=terms.rights and _portable(terms.rights, places)),
        tasks=listed,
        kinds=[fields for _, fields in kinds.values()],
        attached=attached,
    )


def _require_portable(task: Task) -> None:
    own = [s for s in task.extensions if not (isinstance(s, str) and s.startswith("builtin:"))]
    if local := [*own, *task.skills, *task.prompt_templates]:
        name = getattr(local[0], "__qualname__", local[0])
        raise InputError(f"{name} is only on this machine; install it on the workers instead.")
    if task.continue_latest or task.session is not None or task.fork is not None:
        raise InputError("A worker cannot go on with a session of this machine; start a new one.")


def _portable(rights: Rights, places: Places) -> Rights:
    """A path in the project or in the home folder then means the worker's."""
    starts = ((places.project, "."), (places.home, "~"), (Path.home(), "~"))

    def rules(given: tuple[str, ...]) -> tuple[str, ...]:
        twins = {twin for rule in given if (twin := anchored(rule, places.project)) != rule}
        return tuple(map(rule_moved, (rule for rule in given if rule not in twins)))

    def rule_moved(rule: str) -> str:
        kind, pattern = parse_rule(rule)
        for folder, sign in starts if kind in ("read", "write") else ():
            start = parse_rule(rule_for(kind, str(folder)))[1]
            if f"{pattern}/".startswith(f"{start}/"):
                return f"{kind}({sign}/{pattern[len(start) + 1 :] or '**'})"
        return rule

    def paths(given: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(path_moved, map(Path, given))))

    def path_moved(path: Path) -> str:
        moved = (sign / path.relative_to(at) for at, sign in starts if within(path, at))
        return str(next(moved, path))

    may, box = rights.permissions, rights.sandbox
    may = replace(may, **{name: rules(getattr(may, name)) for name in ("allow", "ask", "deny")})
    lists = {name: paths(getattr(box, name)) for name in ("writable", "readable", "hidden")}
    return replace(rights, permissions=may, sandbox=replace(box, **lists))
