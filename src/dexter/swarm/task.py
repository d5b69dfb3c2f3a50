"""A piece of work for one agent."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

from dexter.runtime.options import Options
from dexter.system.errors import InputError

Isolation = Literal["worktree"]
Harness = Literal["claude", "codex", "pi"]


class _Keywords(Options, frozen=True, kw_only=True):
    files: Sequence[str | Path] = ()
    """Text files and images to send with the prompt."""
    agent: str | None = None
    """The name of a role, which fills in what the task leaves open."""
    isolation: Isolation | None = None
    """With `worktree` it works on a branch of its own, which the result names."""
    harness: Harness | None = None
    """Another agent's command does the work."""


class Task(_Keywords, frozen=True):
    """A prompt, with every other field as a keyword."""

    prompt: str

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, kind in (("isolation", Isolation), ("harness", Harness)):
            if getattr(self, name) not in (None, *get_args(kind)):
                raise InputError(f"`{name}` must be one of {', '.join(get_args(kind))}.")
            if getattr(self, name) and self.remote is not None:
                raise InputError(f"`{name}` needs a project on this machine; leave it out.")


def new_branch(task: Task) -> str | None:
    """The name of the branch that it is to work on, if it is isolated."""
    return task.isolation and f"dexter/task-{os.urandom(4).hex()}"
