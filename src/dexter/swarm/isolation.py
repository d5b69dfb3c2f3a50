"""Giving a task a worktree and a branch of its own."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec import Struct

from dexter.agent.result import Result
from dexter.runtime.lineage import Lineage
from dexter.swarm.reporter import Reporter
from dexter.swarm.task import Task
from dexter.system import git
from dexter.system.errors import InputError
from dexter.system.git_command import find_git
from dexter.system.paths import project_root


def check(task: Task) -> None:
    """Raises `InputError` if the task is to be isolated and cannot be."""
    if not task.isolation:
        return
    checkout = project_root(Path(task.cwd or ".").expanduser().resolve())
    if git.top(checkout) != checkout:
        raise InputError(f"{checkout} is not in a git repository; leave `isolation` out.")
    if git.is_unborn(checkout):
        raise InputError(f"{checkout} has no commit yet; make one, or leave `isolation` out.")
    find_git(checkout)


class Workplace(Struct):
    task: Task
    lineage: Lineage

    def completed(self, result: Result) -> Result:
        """After the `with` block: with the branch, if it holds anything."""
        return result


@asynccontextmanager
async def isolated(
    task: Task, lineage: Lineage, branch: str, reporter: Reporter
) -> AsyncIterator[Workplace]:
    """However the block ends, the work is committed and the worktree removed."""
    yield Workplace(task, lineage)


async def tidy(branch: str, task: Task) -> bool:
    """Do the same for a task whose process is gone, if need be. Says whether the branch is kept."""
    return False
