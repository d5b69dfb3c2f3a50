"""Going on with exactly one version of a run. Each command finds its own run by what is checked
out, so this sees to it that the command would find that one."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from dexter.autonomy.goal import Goal
from dexter.autonomy.keepalive.memory import Memory
from dexter.autonomy.repository import Repository
from dexter.autonomy.timeline import jumping
from dexter.autonomy.timeline.branches import Branches, git_of
from dexter.autonomy.trail.words import repeated, to_resume
from dexter.autonomy.vortex import finding as vortex
from dexter.frontends.web.runs.run import Run
from dexter.frontends.web.starting.choices import goal_in
from dexter.frontends.web.starting.earlier import inside, last_start, resumed_in
from dexter.frontends.web.starting.launch import launch, require_idle
from dexter.system.errors import InputError
from dexter.system.text import listed

_REMEMBERED = ("--max-cost", "--max-tokens", "--max-item-cost", "--max-item-tokens")
"""The run keeps these for all its versions, and an old command would set them back."""
_ELSEWHERE = "Jump to {} on the timeline, and resume it then."


async def resume(run: Run, caps: Mapping[str, float], retry: bool) -> str:
    """Gives the trail. Raises `InputError` where the command would work on something else."""
    repository = Repository.at(Path(run.folder))
    if not (trail := last_start(repository, run.run, run.branch)):
        raise InputError(
            "This machine has no note of how that run was started. Jump to its branch on the "
            "timeline, and start it from Build or a terminal."
        )
    words = to_resume(trail, caps, retry=retry)
    words = repeated(words, *["--retry"] * retry, without=[f for f in _REMEMBERED if f not in caps])
    cwd, apart = Path(trail.opened.cwd), "--worktree" in words
    require_idle(repository.checkout)
    if not cwd.is_dir():
        raise InputError(f"It was started in {cwd}, which is gone. {_ELSEWHERE.format(run.branch)}")
    branches = await Branches.of(repository := Repository.at(cwd))
    if not run.branch or run.branch not in branches.tips:
        raise InputError(f"Its branch {run.branch} is gone, so it cannot be resumed.")
    if not apart and branches.current != run.branch:
        await _check_out(repository, run.kind, run.branch)
    if run.kind == "build":
        await require_build(words, cwd, run.branch, run.run)
    elif await _would_resume(run, repository, cwd, branches, apart) != run.run:
        raise InputError(f"Here `dexter {run.kind}` would work on another run than this one.")
    return launch(words, cwd)


async def require_build(
    words: Sequence[str], cwd: Path, branch: str, run: str | None = None
) -> None:
    named = goal_in(words)
    goal = Goal.read(cwd / Path(named).expanduser()) if named else Goal.in_folder(cwd)
    found = await resumed_in(cwd, goal)
    if not found or found.branch != branch or run not in (None, found.started.run):
        other = f"go on with the build on {found.branch}" if found else "begin another build"
        raise InputError(
            f"With the goal and branch that are here now, that would {other}. "
            + _ELSEWHERE.format(branch)
        )


async def _check_out(repository: Repository, kind: str, branch: str) -> None:
    """A build moves the checkout to its branch itself. The others never leave the user's."""
    if kind != "build":
        raise InputError(f"Another branch is checked out. {_ELSEWHERE.format(branch)}")
    try:
        await jumping.jump(repository, branch, None, lambda line: None)
    except jumping.Dirty as dirty:
        raise InputError(
            f"Another branch is checked out, with uncommitted changes ({listed(dirty.paths)}). "
            + _ELSEWHERE.format(branch)
        ) from None


async def _would_resume(
    run: Run, repository: Repository, cwd: Path, branches: Branches, apart: bool
) -> str | None:
    folder = inside(repository, cwd)
    if run.kind == "keepalive":
        return Memory(repository, run.title[: run.title.rfind("/") + 1]).run
    git, head = git_of(repository), branches.head or "HEAD"
    _, lines = await vortex.latest(repository, git, folder, branches.current, head, apart)
    return lines[0].run if lines else None
