"""The one way to run an agent: a task goes in and a result comes out."""

from dexter.agent import events
from dexter.agent.result import Result
from dexter.runtime.lineage import ALONE
from dexter.runtime.loading import find_project
from dexter.runtime.nesting import agent_above
from dexter.runtime.opening import working_directory
from dexter.runtime.settings import load_settings
from dexter.runtime.ui import UI
from dexter.swarm.handoff.client import Upstream
from dexter.swarm.protocol import Settled
from dexter.swarm.reporter import Reporter
from dexter.swarm.roles import Roles
from dexter.swarm.task import Task, new_branch
from dexter.swarm.work import Audience, perform


async def run(task: Task, on_event: events.Listener | None = None) -> Result:
    """Raises `InputError` if the task is invalid; any other ending is in the result's status."""
    if address := agent_above():
        return await Upstream(address).run_one(task)
    listener = on_event or _ignore
    if task.agent is not None:
        project = find_project(working_directory(task, load_settings), task.approve)
        task = Roles(project.folder, lambda message: listener(events.Notice(message))).cast(task)
    ends: list[Settled] = []
    audience = Audience(UI(), listener, Reporter(_ignore, watched=False), ends.append)
    await perform(task, ALONE, new_branch(task), audience)
    return ends[0].result


def _ignore(news: object) -> None:
    pass
