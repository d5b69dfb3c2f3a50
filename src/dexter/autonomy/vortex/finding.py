"""What a command asks for, and whether it goes on with a run or starts one."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy import records
from dexter.autonomy.commands import Outcome
from dexter.autonomy.goal import Goal
from dexter.autonomy.loop_context import LoopContext, WorkLocation
from dexter.autonomy.recovery_note import RecoveryNote
from dexter.autonomy.repository import Repository
from dexter.autonomy.terms import Terms
from dexter.autonomy.vortex import log
from dexter.autonomy.vortex.log import Aim, Ended, Line
from dexter.autonomy.vortex.position import Position
from dexter.guard.ledger import Ledger
from dexter.guard.limits import Limits
from dexter.runtime.options import Options
from dexter.system.errors import InputError
from dexter.system.files import as_text
from dexter.system.git_command import Git
from dexter.system.text import well_formed

_APART = f"dex/{log.LOOP}-"

Scorer = Callable[[Ledger, Path], Awaitable[Outcome]]
"""Stands in for an eval that needs a model, which no command may have. The ledger pays."""


class Request(Struct, frozen=True, kw_only=True):
    """What is None stays as the run has it."""

    options: Options
    eval: str
    scorer: Scorer | None = None
    goal: Path | str | None = None
    target: float | None = None
    minimize: bool | None = None
    iterations: int | None = None
    runs: int | None = None
    terms: Terms = Terms()
    share: Limits = Limits()
    worktree: bool = False
    new: bool = False


class Found(Struct, frozen=True, kw_only=True):
    run: str
    location: WorkLocation
    main: str | None
    goal: str
    aim: Aim
    terms: Terms
    """With nothing that trying them out adds."""
    lines: list[Line]
    """Empty for a new run."""


async def find(context: LoopContext, request: Request) -> Found:
    git, status = context.checkout.git, await context.checkout.status()
    if not status.head:
        raise InputError(f"{context.checkout.top} has no commit; commit the code and its eval.")
    if not (status.branch or request.worktree):
        raise InputError("HEAD is on no branch; check one out, or use --worktree.")
    tip, lines = await latest(
        context.repository, git, context.folder, status.branch, status.head, request.worktree
    )
    before = Position(lines).baseline if lines and not request.new else None
    goal = Goal.read(request.goal) if isinstance(request.goal, Path) else None
    text = request.goal if isinstance(request.goal, str) else ""
    if not request.goal and (not before or before.aim.goal_file):
        goal = Goal.in_folder(context.cwd)
    if before and not (goal or text):
        text = as_text(await log.committed(git, tip, context.folder + log.GOAL), log.GOAL)
    if not (text := well_formed(goal.text if goal else text).strip()):
        raise InputError("There is no goal; give it as an argument, or write it in GOAL.md.")
    fresh = Aim(
        goal=Goal(context.cwd, text + "\n").digest,
        goal_file=well_formed(goal.path.name) if goal else None,
        eval=well_formed(request.eval),
    )
    named = request.terms.anchored(context.folder)
    aim, terms = _over(fresh, request), named
    if before:
        same = {"goal": fresh.goal, "goal_file": fresh.goal_file, "eval": fresh.eval}
        goes_on = _over(replace(before.aim, **same), request)
        kept = bare(before.terms).under(named)
        last = lines[-1]
        other = (fresh.goal, fresh.eval) != (before.aim.goal, before.aim.eval)
        if not isinstance(last, Ended) or not other:
            aim, terms = goes_on, kept
        if isinstance(last, Ended) and last.status == "reached":
            other = other or not await undisturbed(git, tip, last.run)
        before = None if isinstance(last, Ended) and other else before
    run = before.run if before else records.new_run()
    branch = _APART + run if request.worktree else status.branch
    assert branch
    return Found(
        run=run,
        location=WorkLocation(
            branch=branch,
            start=status.head,
            folder=context.folder,
            worktree=branch != status.branch,
            may_be_dirty=lambda path: goal is not None and context.checkout.top / path == goal.path,
        ),
        main=before.main if before else status.branch and well_formed(status.branch),
        goal=text + "\n",
        aim=aim,
        terms=terms,
        lines=lines if before else [],
    )


def bare(terms: Terms) -> Terms:
    return replace(terms, scripts=(), red=False, baseline=None)


async def undisturbed(git: Git, tip: str, run: str) -> bool:
    """Whether the run made that commit, so that nobody has committed since."""
    message = await git.text("log", "-1", "--no-show-signature", "--format=%B", tip, "--")
    envelope = records.envelope_in(well_formed(message), tip)
    return envelope is not None and (envelope.loop, envelope.run) == (log.LOOP, run)


def _over(aim: Aim, request: Request) -> Aim:
    named = {name: getattr(request, name) for name in ("target", "minimize", "iterations", "runs")}
    return replace(aim, **{name: value for name, value in named.items() if value is not None})


async def latest(
    repository: Repository, git: Git, folder: str, current: str | None, head: str, worktree: bool
) -> tuple[str, list[Line]]:
    """The last commit that counts, and the latest run in its log."""

    async def on(branch: str | None, otherwise: str) -> tuple[str, list[Line]]:
        tip = (branch and await RecoveryNote(repository, branch).trusted()) or otherwise
        return tip, log.latest_run(await log.committed(git, tip, folder + log.LOG))

    if worktree:
        listing = ("for-each-ref", "--sort=-committerdate", "--format=%(refname:lstrip=2)")
        for branch in (await git.text(*listing, f"refs/heads/{_APART}*")).split():
            tip, lines = await on(branch, f"refs/heads/{branch}")
            if lines and branch == _APART + lines[0].run:
                return tip, lines
    return await on(current, head)
