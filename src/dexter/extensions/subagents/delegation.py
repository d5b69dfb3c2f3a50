"""One call of the `subagent` tool."""

import asyncio

from msgspec.structs import replace

from dexter.agent.tool import ToolContext, ToolError, ToolOutput
from dexter.extensions.subagents.answers import answers
from dexter.extensions.subagents.request import Request, Step
from dexter.extensions.subagents.watching import show_in_panes, watched
from dexter.guard.limits import Limits
from dexter.runtime.extension_api import ExtensionAPI
from dexter.swarm.batch import Batch
from dexter.swarm.crew import Crew
from dexter.swarm.roles import DEFAULT
from dexter.swarm.task import Task
from dexter.system.errors import InputError, LimitReached

PREVIOUS = "{previous}"


async def delegate(api: ExtensionAPI, request: Request, context: ToolContext) -> ToolOutput:
    crew = Crew.of(api.session)
    try:
        crew.parent.ledger.check_depth()
        tasks, at_once = _tasks(request, crew), crew.settings.concurrency
        batch = await crew.batch(tasks, at_once, Limits(), read_only=context._read_only)
    except LimitReached as error:
        raise ToolError(f"Not run. {error}. Do the work yourself.") from None
    except InputError as error:
        raise ToolError(f"Not run. {error}") from None
    try:
        with watched(batch, api, context):
            if request.chain:
                await _in_turn(batch, crew, context._read_only)
            else:
                show_in_panes(batch, api, crew)
                await crew.run(batch, read_only=context._read_only)
    except asyncio.CancelledError:
        so_far = answers(batch.rows, context.max_bytes)
        context.update(so_far.text, so_far.details)
        raise
    return answers(batch.rows, context._room_bytes, last_only=bool(request.chain))


def _tasks(request: Request, crew: Crew) -> list[Task]:
    if sum(map(bool, (request.task, request.tasks, request.chain))) != 1:
        raise InputError("Give exactly one of `task`, `tasks` and `chain`.")
    steps = request.tasks or request.chain or [Step(request.task)]
    if len(steps) > (most := crew.settings.max_parallel_tasks):
        raise InputError(
            f"A call takes at most {most} tasks (the setting subagents.maxParallelTasks), not "
            f"{len(steps)}; make several calls."
        )
    agent, isolation = request.agent or DEFAULT, request.isolation
    return [
        Task(step.task, agent=step.agent or agent, isolation=step.isolation or isolation)
        for step in steps
    ]


async def _in_turn(chain: Batch, crew: Crew, read_only: bool) -> None:
    previous, ending = "", "The run was interrupted"
    try:
        for row in chain.rows:
            row.task = replace(row.task, prompt=row.task.prompt.replace(PREVIOUS, previous))
            await crew.run(chain.only([row]), read_only=read_only)
            assert row.result
            if row.result.status != "done":
                ending = f"The chain stopped at step {row.number}"
                return
            branch = row.result.branch and f"\n\n(That work is on the branch {row.result.branch}.)"
            previous = row.result.answer + (branch or "")
    finally:
        chain.abandon("aborted", ending)
