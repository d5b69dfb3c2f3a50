"""One `dexter build`, from finding its run to its report."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack, closing
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy.build import events, finding, layout, opening, proof, starting
from dexter.autonomy.build.finding import Found
from dexter.autonomy.build.loop import Pace, work_through
from dexter.autonomy.build.position import Position
from dexter.autonomy.build.report import Report
from dexter.autonomy.build.run import Run
from dexter.autonomy.goal import Goal
from dexter.autonomy.loop_context import LoopContext, WorkLocation
from dexter.autonomy.pause import check_not_paused, how_it_stopped
from dexter.autonomy.records import new_run
from dexter.autonomy.repository import Repository
from dexter.autonomy.run_state import RunState
from dexter.autonomy.terms import Terms
from dexter.autonomy.time_limit import in_time
from dexter.autonomy.voice import Voice
from dexter.guard.limits import Limits
from dexter.runtime.options import Options
from dexter.system import git
from dexter.system.errors import DexterError, InputError
from dexter.system.forks import Forks
from dexter.system.paths import project_root

_NO_GOAL = "There is no GOAL.md here; write in one what is to be built, or name a file."
_MAX_CYCLES = "maxCycles"


class Request(Struct, frozen=True, kw_only=True):
    options: Options
    goal: Path | None = None
    terms: Terms = Terms()
    """Those that the user names now. Patterns are from the working directory."""
    share: Limits = Limits()
    auto: bool = False
    step: bool = False
    max_cycles: int | None = None
    worktree: bool = False
    new: bool = False
    retry: bool = False


async def build(
    request: Request, forks: Forks, voice: Voice, show: Callable[[Report], None]
) -> None:
    """Once it has a branch, it shows a report however it ends, even if it then raises."""
    cwd = Path(request.options.cwd or ".").resolve()
    goal, news = Goal.read(request.goal) if request.goal else Goal.in_folder(cwd), list[str]()
    async with AsyncExitStack() as stack:
        if goal:
            repository = await stack.enter_async_context(starting.repository_at(cwd, news.append))
        elif git.top(project_root(cwd)) == project_root(cwd):
            repository = Repository.at(cwd)
        else:
            raise InputError(_NO_GOAL)
        context = await stack.enter_async_context(
            LoopContext.open(repository, request.options, forks, voice)
        )
        found = None if request.new else await _resumable(context, goal)
        if not (found or goal):
            raise InputError(_NO_GOAL)
        id = found.started.run if found else new_run()
        run_state, models = (
            RunState(repository, id),
            map(context.settings.build.models.get, events.STAGES),
        )
        if request.max_cycles is not None:
            run_state.facts.policy[_MAX_CYCLES] = request.max_cycles
        budget = stack.enter_context(
            closing(await context.budget(run_state, request.share, models))
        )
        if not found:
            assert goal
            if not request.auto:
                voice.require_answers()
            check_not_paused(repository)
            first = starting.new_build(context, id, goal, request.worktree)
            found = await stack.enter_async_context(first)
        for line in news:
            voice.tell(line)
        location = await _location(context, found, goal, request.worktree)
        before = git.current_branch(repository.checkout)
        async with context.supervise(events.LOOP, id, location, run_state, budget) as supervisor:
            workspace = supervisor.workspace
            position = Position(await finding.history(workspace.git, found.started, workspace.tip))
            run = Run(supervisor, position, context.settings.build, context.options)
            if not run.next_step and before != git.current_branch(repository.checkout):
                voice.tell(
                    f"This goal's build is finished, so the checkout moves from {before} to "
                    f"{found.branch} to report on it. To start another, add --new."
                )
            _greet(run, found, goal)
            await _go_on(run, request, context.folder, show)


async def _resumable(context: LoopContext, goal: Goal | None) -> Found | None:
    current = (await context.checkout.status()).branch
    return await finding.resumable(
        context.repository, context.checkout.git, current, context.folder, goal
    )


async def _location(
    context: LoopContext, found: Found, goal: Goal | None, worktree: bool
) -> WorkLocation:
    started = found.started.event
    assert isinstance(started, events.Started)
    return WorkLocation(
        branch=found.branch,
        start=found.started.commit,
        folder=started.folder,
        worktree=worktree and (await context.checkout.status()).branch != found.branch,
        may_be_dirty=lambda path: (
            found.is_new
            or (goal is not None and context.checkout.top / path == goal.path)
            or layout.is_document(path.removeprefix(started.folder))
        ),
    )


async def _go_on(run: Run, request: Request, folder: str, show: Callable[[Report], None]) -> None:
    kept = run.supervisor.run_state.facts.policy
    try:
        async with in_time(run.supervisor.budget):
            await _prepare(run, request, folder)
            await work_through(run, Pace(request.auto, request.step, kept.get(_MAX_CYCLES)))
        show(await proof.proven(run))
    except InputError:
        raise
    except (DexterError, asyncio.CancelledError) as error:
        await run.workspace.recover()
        status, reason = how_it_stopped(error)
        show(replace(await proof.as_it_stands(run), status=status, reason=reason))
        raise


def _greet(run: Run, found: Found, goal: Goal | None) -> None:
    tell, budget = run.supervisor.voice.tell, run.supervisor.budget
    if step := run.next_step:
        default = ", the default" if budget.is_default else ""
        doing = "Building" if found.is_new else f"Resuming at {step} (RESUME_AT_STEP)"
        tell(f"{doing} on {found.branch}, with a cap of {budget.describe()}{default}.")
    if goal and goal.digest != run.position.started.goal:
        tell(
            f"{goal.path.name} is not the goal that this build started from. To change the build, "
            f"edit {layout.MANIFEST}; to start another, add --new."
        )


async def _prepare(run: Run, request: Request, folder: str) -> None:
    position, checks = run.position, run.checks
    if not request.auto and ("clarify" in position.once or opening.has_open_questions(run)):
        run.supervisor.voice.require_answers()
    checks.terms = position.terms or Terms()
    wanted = checks.terms.under(request.terms.anchored(folder))
    if wanted != position.terms:
        new_project = position.started.new_project
        terms = await checks.settle(wanted, run.workspace.unchanged, new_project=new_project)
        if terms.red and position.efforts:
            terms = await checks.baseline_at(await run.without(position.efforts))
        await run.record(events.Settled(terms=terms))
    opening.announce_terms(run)
    if request.retry and any(effort.aside for effort in position.efforts):
        await run.record(events.Reopened())
