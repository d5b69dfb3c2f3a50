"""What a run has to show for itself."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy import records
from dexter.autonomy.run_state import RunState
from dexter.autonomy.vortex import log
from dexter.autonomy.vortex.log import Baseline, Ended, Ending, Iteration, Verdict
from dexter.autonomy.vortex.noise import mean, noise
from dexter.autonomy.vortex.position import Position
from dexter.autonomy.vortex.run import Run
from dexter.guard.spend import Spend
from dexter.system.git_command import Git
from dexter.system.text import well_formed

Status = Ending | Literal["paused", "failed"]


class Point(Struct, frozen=True, kw_only=True, rename="camel"):
    """A baseline or an iteration."""

    iteration: int
    """For a baseline, how many came before it."""
    verdict: Verdict | Literal["baseline"]
    time: str
    score: float | None
    """The mean of `scores`."""
    scores: tuple[float, ...]
    noise: float
    best: float | None
    """The score of the branch after it."""
    text: str
    """The score in words."""
    change: str | None = None
    reason: str | None = None
    commit: str | None = None
    saved: str | None = None


class Report(Struct, frozen=True, kw_only=True, rename="camel"):
    version: int = 1
    run: str
    branch: str
    worktree: bool
    commit: str
    status: Status
    reason: str
    eval: str
    check: str | None
    pass_or_fail: bool
    minimize: bool
    target: float | None
    unit: str
    max_iterations: int
    baseline: float | None
    """The latest."""
    best: float | None
    points: tuple[Point, ...]
    restored: tuple[str, ...]
    changed_tests: tuple[str, ...]
    flaky: tuple[str, ...]
    postmortem: str | None
    output: str | None
    """The file on this machine with the end of the eval's output for the branch."""
    cost: float | None
    usage: Spend
    cap: str | None

    @property
    def succeeded(self) -> bool:
        return self.status in ("reached", "improved")

    @property
    def fit_to_merge(self) -> bool:
        return self.worktree and any(point.verdict == "kept" for point in self.points)


async def of(run: Run, status: Status, reason: str) -> Report:
    workspace, budget = run.workspace, run.supervisor.budget
    report = await recorded(
        workspace.git, run.position, workspace.branch, workspace.tip, run.supervisor.run_state
    )
    return replace(
        report,
        worktree=run.found.location.worktree,
        status=status,
        reason=reason,
        cost=budget.spend.cost,
        usage=budget.spend,
        cap=budget.describe(),
    )


async def recorded(
    git: Git, position: Position, branch: str, tip: str, run_state: RunState
) -> Report:
    """By the log alone, as if paused in the user's checkout with nothing spent."""
    baseline, best, last = position.baseline, position.best, position.lines[-1]
    own = ("--all-match", f'--grep="run":"{run_state.folder.name}"', tip)
    found: list[records.Record[log.Line]]
    found = await records.read(git, log.LOOP, log.Line, *own)
    output = run_state.detail_path(best.output) if best.output else None
    return Report(
        run=run_state.folder.name,
        branch=well_formed(branch),
        worktree=False,
        commit=tip,
        status="paused",
        reason="",
        eval=baseline.aim.eval,
        check=baseline.terms.check,
        pass_or_fail=baseline.pass_or_fail,
        minimize=baseline.aim.minimize,
        target=baseline.aim.target,
        unit=best.scale.unit if best.scale else "",
        max_iterations=baseline.aim.iterations,
        baseline=mean(baseline.scores),
        best=mean(best.scores),
        points=tuple(_points(position, {record.event.time: record.commit for record in found})),
        restored=tuple({name: 0 for line in position.iterations for name in line.restored}),
        changed_tests=tuple({name: 0 for line in position.kept for name in line.changed_tests}),
        flaky=tuple({name: 0 for line in position.iterations for name in line.flaky}),
        postmortem=last.postmortem if isinstance(last, Ended) else None,
        output=well_formed(str(output)) if output and output.exists() else None,
        cost=0,
        usage=Spend(),
        cap=None,
    )


def _points(position: Position, commits: dict[str, str]) -> Iterator[Point]:
    """`commits` are by the times of their lines. A squashed history has none."""
    done, best = 0, None
    for line in position.lines:
        if isinstance(line, Ended):
            continue
        tried = line if isinstance(line, Iteration) else None
        done = tried.iteration if tried else done
        if isinstance(line, Baseline) or line.verdict == "kept":
            best = mean(line.scores)
        yield Point(
            iteration=done,
            verdict=tried.verdict if tried else "baseline",
            time=line.time,
            score=mean(line.scores),
            scores=line.scores,
            noise=noise(line.scores),
            best=best,
            text=position.said(line),
            change=tried.change if tried else None,
            reason=tried.reason if tried else None,
            commit=commits.get(line.time),
            saved=tried.saved if tried else None,
        )
