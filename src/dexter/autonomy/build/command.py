"""One `dexter build`, from finding its run to its report."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from msgspec import Struct, structs
from msgspec.structs import replace

from dexter.autonomy.build import events, finding, layout, opening, proof
from dexter.autonomy.build.finding import Found, Goal
from dexter.autonomy.build.loop import Pace, next_step, work_through
from dexter.autonomy.build.position import Position
from dexter.autonomy.build.report import Report
from dexter.autonomy.build.run import Run
from dexter.autonomy.memo import Memo
from dexter.autonomy.pause import check_not_paused
from dexter.autonomy.repository import Repository
from dexter.autonomy.site import Site, Spot, in_time
from dexter.autonomy.terms import Terms
from dexter.autonomy.voice import Voice
from dexter.guard.limits import Limits
from dexter.runtime.options import Options
from dexter.system.errors import DexterError, InputError, LimitReached
from dexter.system.forks import Forks

DEFAULT_GOAL = "GOAL.md"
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
    named = request.goal or next(
        (p for p in sorted(cwd.iterdir()) if p.name.lower() == "goal.md"), None
    )
    goal = Goal.read(named) if named else None
    no_goal = InputError(
        f"There is no {DEFAULT_GOAL} here; write what is to be built, or name a file."
    )
    try:
        repository = await Repository.made_at(cwd, voice.tell) if goal else Repository.at(cwd)
    except InputError as error:
        raise error if goal else no_goal from None
    async with Site.open(repository, request.options, forks, voice) as site:
        found = None if request.new else await finding.resumable(site, goal)
        if not found:
            if not goal:
                raise no_goal
            if not request.auto:
                voice.require_answers()
            check_not_paused(repository)
            found = await finding.new_build(site, goal, request.worktree)
        await _go_on(site, request, found, goal, show)


async def _go_on(
    site: Site, request: Request, found: Found, goal: Goal | None, show: Callable[[Report], None]
) -> None:
    started = found.started.event
    assert isinstance(started, events.Started)
    top, id = site.checkout.top, found.started.run
    spot = Spot(
        branch=found.branch,
        start=found.started.commit,
        folder=started.folder,
        worktree=request.worktree and (await site.checkout.status()).branch != found.branch,
        may_be_dirty=lambda path: (
            found.is_new
            or (goal is not None and top / path == goal.path)
            or layout.is_document(path.removeprefix(started.folder))
        ),
    )
    memo, settings = Memo(site.repository, id), site.settings.build
    if request.max_cycles is not None:
        memo.facts.policy[_MAX_CYCLES] = request.max_cycles
    models = [settings.models.get(stage) for stage in events.STAGES]
    with closing(await site.budget(memo, request.share, models)) as budget:
        async with site.supervise(events.LOOP, id, spot, memo, budget) as supervisor:
            workspace = supervisor.workspace
            position = Position(await finding.history(workspace.git, found.started, workspace.tip))
            run = Run(supervisor, position, settings)
            _greet(run, found, goal)
            try:
                async with in_time(budget):
                    await _prepare(run, request, site.folder)
                    await work_through(
                        run, Pace(request.auto, request.step, memo.facts.policy.get(_MAX_CYCLES))
                    )
                report = await proof.proven(run)
            except (DexterError, asyncio.CancelledError) as error:
                await workspace.recover()
                paused = isinstance(error, LimitReached | asyncio.CancelledError)
                report = await proof.as_it_stands(run)
                reason = str(error).rstrip(".") or "It was interrupted"
                if not isinstance(error, InputError):
                    show(replace(report, status="paused" if paused else "failed", reason=reason))
                raise
    show(report)


def _greet(run: Run, found: Found, goal: Goal | None) -> None:
    tell, budget = run.supervisor.voice.tell, run.supervisor.budget
    if step := next_step(run):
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
    if "clarify" in position.once and not request.auto:
        run.supervisor.voice.require_answers()
    checks.terms = position.terms or Terms()
    named = request.terms.anchored(folder)
    wanted = replace(checks.terms, **{k: v for k, v in structs.asdict(named).items() if v})
    if wanted != position.terms:
        fresh = replace(wanted, red=False, baseline=None)
        terms = await checks.settle(
            fresh, run.workspace.unchanged, new_project=position.started.new_project
        )
        await run.record(events.Settled(terms=terms))
    opening.announce_terms(run)
    if request.retry and any(effort.aside for effort in position.efforts):
        await run.record(events.Reopened())
