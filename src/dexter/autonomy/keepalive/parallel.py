"""An attempt in a worktree of its own, beside others, and merging it into the run's branch."""

import os

from msgspec.structs import replace

from dexter.autonomy.keepalive import setbacks, trying, verdicts
from dexter.autonomy.keepalive.events import LOOP
from dexter.autonomy.keepalive.finding import WORK_BRANCHES
from dexter.autonomy.keepalive.roadmap import Item
from dexter.autonomy.keepalive.run import Run
from dexter.autonomy.keepalive.setbacks import Setback
from dexter.autonomy.keepalive.trying import Tried
from dexter.autonomy.loop_context import LoopContext, WorkLocation
from dexter.autonomy.recovery_note import RecoveryNote
from dexter.autonomy.workspace import Work
from dexter.swarm.worktrees import recover
from dexter.system import trees
from dexter.system.text import listed
from dexter.system.tree_merge import MergeConflict, merge_trees


def new_location(name: str, start: str, folder: str) -> WorkLocation:
    """Its branch never moves, and so goes with its worktree."""
    branch = f"{WORK_BRANCHES}{name}-{os.urandom(3).hex()}"
    return WorkLocation(branch=branch, start=start, folder=folder, worktree=True)


async def attempt(run: Run, item: Item, earlier: Setback | None) -> bool:
    """False if its work conflicts with what has landed meanwhile. That is saved, and no failure."""
    main, folder = run.supervisor, run.found.folder
    location = new_location(setbacks.slug_of(item, folder), run.workspace.tip, folder)
    async with run.context.supervise(
        LOOP, main.run, location, main.run_state, main.budget
    ) as beside:
        own = await trying.attempt(run, beside, item, earlier)
        async with run.turn:
            if not (current := run.roadmap.find(item.key)) or current not in run.roadmap.ready():
                run.news.tell(f"  You have changed {item.name} meanwhile, so this try is dropped.")
                return True
            try:
                tried = own if own.failure else await _merged(run, current, own)
            except MergeConflict as clash:
                run.news.tell(
                    f"  {item.name} conflicts with other work in {listed(clash.paths)}, so it is "
                    "done again, alone."
                )
                return False
            main.checks.flaky += beside.checks.flaky
            await verdicts.conclude(run, current, tried, earlier)
        await beside.workspace.drop(own.work)
    return True


async def clear_up(context: LoopContext) -> None:
    """After a kill, what their worktrees held becomes saved refs."""
    checkout, git = context.checkout, context.checkout.git
    listing = ("for-each-ref", "--format=%(refname:lstrip=2)", f"refs/heads/{WORK_BRANCHES}*")
    for branch in (await git.text(*listing)).split():
        base = await (recovery_note := RecoveryNote(context.repository, branch)).left_behind()
        closed = await recover(context.repository.shared, branch)
        for note in closed.notes:
            context.voice.tell(note)
        ref = f"refs/heads/{branch}"
        if (tip := await git.commit_of(ref)) and not closed.notes:
            if base and tip != base:
                await checkout.save(await trees.tree_of(git, tip), [tip], "interrupted attempts")
            if base or len((await git.text("for-each-ref", "--contains", tip)).split("\n")) > 1:
                await checkout.unlock(branch)
                await git.run("update-ref", "-d", ref, tip)
        recovery_note.close()


async def _merged(run: Run, item: Item, tried: Tried) -> Tried:
    workspace, work = run.workspace, tried.work
    work = Work(await merge_trees(run.git, work.parent, workspace.tree, work.tree), workspace.tip)
    if work.tree == workspace.tree and not run.roadmap.children(item):
        raise MergeConflict(
            list(await trees.differences(run.git, tried.work.parent, tried.work.tree))
        )
    trying.hold_to_terms(run, run.supervisor)
    if failure := await trying.judged(run.supervisor, item, work):
        failure = replace(failure, cause=f"{failure.cause}, once it was merged")
    return replace(tried, work=work, failure=failure)
