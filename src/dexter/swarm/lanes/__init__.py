"""Other agents' commands, as a way to do a task."""

from dexter.agent.result import Result
from dexter.runtime.lineage import Lineage
from dexter.runtime.ui import UI
from dexter.swarm.reporter import Reporter
from dexter.swarm.task import Task


async def run_lane(task: Task, lineage: Lineage, ui: UI, reporter: Reporter) -> Result:
    return Result(status="failed", error=f"{task.harness} cannot be run")
