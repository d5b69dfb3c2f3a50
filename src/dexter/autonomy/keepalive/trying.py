"""One attempt at one item: its own checks, a fresh worker, and then all checks."""

import asyncio
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy import agents
from dexter.autonomy.failure import Failure
from dexter.autonomy.keepalive import prompt
from dexter.autonomy.keepalive.roadmap import Item
from dexter.autonomy.keepalive.run import Run
from dexter.autonomy.keepalive.setbacks import Setback
from dexter.autonomy.supervisor import Attempt, Supervisor
from dexter.autonomy.trail.activity import should_fail_for
from dexter.autonomy.workspace import Work
from dexter.system.errors import DexterError
from dexter.system.tree_merge import MergeConflict, merge_trees

_NO_PROGRAM = "there is no program"


class Tried(Struct, frozen=True, kw_only=True):
    work: Work
    """Its parent is the commit on which it was done."""
    failure: Failure | None = None
    hopeless: bool = False
    """No retry could end otherwise."""
    was_red: bool = False
    """One of the item's own checks failed before it."""
    restored: tuple[str, ...] = ()


async def attempt(run: Run, supervisor: Supervisor, item: Item, setback: Setback | None) -> Tried:
    """`supervisor` is the run's own, or that of a worktree beside it. Its attempt is left open."""
    workspace = supervisor.workspace
    hold_to_terms(run, supervisor)
    if failure := await supervisor.checks.set_up(workspace.unchanged):
        raise DexterError(f"{failure.reason} before any work on {item.name}; correct it.")
    with should_fail_for(item.title):
        was_red, failure = await before_the_work(supervisor, item)
    if failure:
        return Tried(work=workspace.unchanged, failure=failure, hopeless=True)
    start = workspace.tree
    if setback:
        with suppress(MergeConflict):  # the branch has moved on, so it starts afresh
            start = await merge_trees(workspace.git, setback.event.base, start, setback.commit)
    await run.pacing.admit()
    run.news.status_log.beat(f"working on {item.name}")
    # As a commit, or the worker could not delete a file of it. What the checks left goes, too.
    await workspace.stage(Work(start, workspace.tip), experiment=True)
    text = prompt.for_worker(run, item, setback.event if setback else None, start != workspace.tree)
    made = await _guarded(run, supervisor, await _worked(run, supervisor, item, text))
    work, failure = Work(made.work.tree, workspace.tip), made.failure
    if not (failure or made.changed or run.roadmap.children(item)):
        only = "only protected files" if made.restored else "nothing"
        failure = Failure(f"The worker changed {only}", made.result.answer)
    return Tried(
        work=work,
        failure=failure or await judged(supervisor, item, work),
        hopeless=made.share_spent or (setback is not None and work.tree == start),
        was_red=was_red,
        restored=made.restored,
    )


def hold_to_terms(run: Run, supervisor: Supervisor) -> None:
    """The scripts of all items that are still open are protected, as the run's own are."""
    sources = {check for item in run.roadmap.items if not item.done for check in item.checks}
    scripts = (path for source in sorted(sources) for path in supervisor.checks.scripts(source))
    supervisor.checks.terms = replace(run.terms, scripts=(*run.terms.scripts, *scripts))


async def before_the_work(supervisor: Supervisor, item: Item) -> tuple[bool, Failure | None]:
    """Whether an own check is red, twice over, and why it could never be green."""
    for source in item.checks:
        for _ in range(2):
            if (
                outcome := await supervisor.checks.once(source, supervisor.workspace.unchanged)
            ).code == 0:
                break
            if (why := outcome.obstacle) and why.startswith(_NO_PROGRAM):
                return True, Failure(f"Its check `{source}` cannot run, since {why}")
        else:
            return True, None
    return False, None


async def judged(supervisor: Supervisor, item: Item, work: Work) -> Failure | None:
    return await supervisor.checks.first_failure(dict.fromkeys(item.checks, "Its own check"), work)


async def _worked(run: Run, supervisor: Supervisor, item: Item, text: str) -> Attempt:
    announcements: list[asyncio.Task[None]] = []

    def capped(cap: str, until: int) -> None:
        announcements.append(asyncio.create_task(run.pacing.announce(cap, until)))

    account = agents.BudgetItem(
        f"{item.key}/{run.history.rounds[item.key]}", len(run.roadmap.items)
    )
    brief = agents.Brief(text, account, capped=capped, stage="item", about=item.title)
    try:
        return await supervisor.attempt(brief)
    finally:
        await asyncio.gather(*announcements)


async def _guarded(run: Run, supervisor: Supervisor, made: Attempt) -> Attempt:
    def kept(path: str) -> bool:
        return path == run.found.path or supervisor.protects(path)

    # The branch gets one commit an item, so only the files of the worker's commits are taken.
    made = await supervisor.protected(
        replace(made, work=Work(made.work.tree, supervisor.workspace.tip)), kept
    )
    return await supervisor.hooked(made, kept) if made.changed and not made.failure else made
