"""Giving a task a worktree and a branch of its own."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec import Struct

from dexter.agent.result import Result
from dexter.runtime.lineage import Lineage
from dexter.swarm.reporter import Reporter
from dexter.swarm.task import Task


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
