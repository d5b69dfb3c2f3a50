"""Going on with exactly one version of a run. Each command finds its run by what is checked out."""

import os
from collections.abc import Mapping
from pathlib import Path

from dexter.autonomy.repository import Repository
from dexter.autonomy.timeline import jumping
from dexter.autonomy.timeline.branches import Branches
from dexter.autonomy.timeline.moving import Tell
from dexter.autonomy.trail.entries import Resumed
from dexter.autonomy.trail.words import to_resume
from dexter.frontends.web.runs.run import Run
from dexter.frontends.web.starting.earlier import last_start
from dexter.frontends.web.starting.launch import launch, require_idle
from dexter.system.errors import InputError
from dexter.system.text import listed

_ELSEWHERE = "Jump to {} on the timeline, and resume it then."


async def resume(run: Run, caps: Mapping[str, float], retry: bool) -> str:
    """Gives the trail, which says so if the command would have worked on something else."""
    repository = Repository.at(Path(run.folder))
    if not (trail := last_start(repository, run.run, run.branch)):
        raise InputError(
            "This machine has no note of how that run was started. Jump to its branch on the "
            "timeline, and start it from Build or a terminal."
        )
    words, cwd = to_resume(trail, caps, retry=retry), Path(trail.opened.cwd)
    require_idle(repository.checkout)
    if not os.path.isdir(cwd):
        raise InputError(f"It was started in {cwd}, which is gone. {_ELSEWHERE.format(run.branch)}")
    branches = await Branches.of(repository := Repository.at(cwd))
    if not run.branch or run.branch not in branches.tips:
        raise InputError(f"Its branch {run.branch} is gone, so it cannot be resumed.")
    notes: list[str] = []
    if "--worktree" not in words and branches.current != run.branch:
        await _check_out(repository, run.kind, run.branch, notes.append)
    return launch(words, cwd, Resumed(run.run, run.branch), notes)


async def _check_out(repository: Repository, kind: str, branch: str, tell: Tell) -> None:
    """A build moves the checkout to its branch itself. The others never leave the user's."""
    if kind != "build":
        raise InputError(f"Another branch is checked out. {_ELSEWHERE.format(branch)}")
    try:
        await jumping.jump(repository, branch, None, tell)
    except jumping.Dirty as dirty:
        raise InputError(
            f"Another branch is checked out, with uncommitted changes ({listed(dirty.paths)}). "
            + _ELSEWHERE.format(branch)
        ) from None
