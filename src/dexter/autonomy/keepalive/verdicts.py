"""What becomes of an attempt: a tick, another try, or BLOCKED."""

from dexter.autonomy.checking_files import touched_tests
from dexter.autonomy.keepalive import events, marks, setbacks
from dexter.autonomy.keepalive.roadmap import Item
from dexter.autonomy.keepalive.run import Run
from dexter.autonomy.keepalive.setbacks import Setback
from dexter.autonomy.keepalive.trying import Tried
from dexter.system import trees
from dexter.system.text import well_formed

PROOFS: dict[events.Proof, str] = {
    "red-to-green": "its own check went from red to green",
    "broke-nothing": "it broke nothing",
}


async def conclude(run: Run, item: Item, tried: Tried, earlier: Setback | None) -> None:
    """For the holder of the run's turn. Work that passed was checked on the branch's tip."""
    signatures = earlier.event.signatures if earlier else ()
    if not (failure := tried.failure):
        await _tick(run, item, tried, len(signatures) + 1)
        return
    run.supervisor.checks.flaky.clear()
    if failure.detail.strip():
        run.memory.run_state.keep_detail(failure.signature, failure.detail)
    event = events.Failed(
        item=item.key,
        round=run.history.rounds[item.key],
        base=tried.work.parent,
        reason=failure.reason,
        signatures=(*signatures, failure.signature),
        final=tried.hopeless or failure.signature in signatures,
        restored=tried.restored,
    )
    setback = await setbacks.keep(run, item, event, tried.work.tree)
    await run.workspace.drop(tried.work)
    if is_last(run, setback):
        await block(run, item, setback)
    else:
        run.news.tell(f"  {failure.reason}.")
        run.news.note("failed", failure.reason, item.name)


def is_last(run: Run, setback: Setback) -> bool:
    return setback.event.final or len(setback.event.signatures) > run.retries


async def block(run: Run, item: Item, setback: Setback) -> None:
    failed, branch = setback.event, setbacks.branch_of(run, item)
    event = events.Blocked(
        item=item.key, reason=failed.reason, signature=failed.signatures[-1], branch=branch
    )
    content = marks.blocked(run.roadmap, item, f"{failed.reason}; see {branch}")
    await run.mark(f"block {item.title}", event, run.workspace.tree, content)
    await run.news.announce("blocked", f"{item.name} is BLOCKED: {failed.reason}", item.name)


async def _tick(run: Run, item: Item, tried: Tried, attempts: int) -> None:
    checks, tree = run.supervisor.checks, tried.work.tree
    before = await trees.differences(run.git, run.workspace.tree, tree)
    changed_tests, deleted_tests = await touched_tests(run.git, run.workspace.tree, tree)
    scripts = (path for source in item.checks for path in checks.scripts(source))
    event = events.Ticked(
        item=item.key,
        proof="red-to-green" if tried.was_red else "broke-nothing",
        own_checks=item.checks,
        attempts=attempts,
        changed_tests=changed_tests,
        deleted_tests=deleted_tests,
        written_scripts=tuple(well_formed(path) for path in scripts if path in before),
        flaky=tuple(dict.fromkeys(checks.flaky)),
    )
    checks.flaky.clear()
    await run.mark(f"tick {item.title}", event, tree, marks.ticked(run.roadmap, item))
    await setbacks.put_away(run.workspace.checkout, run.found.folder, [item])
    await run.news.announce("done", f"{item.name} is done: {PROOFS[event.proof]}", item.name)
