"""A rewind of the files, from its preview to its end."""

from collections.abc import Callable

from dexter.rewind import capture, plan, restore, snapshots
from dexter.rewind.history import Past
from dexter.rewind.store import Store
from dexter.system.errors import DexterError


async def preview(store: Store, past: Past) -> plan.Plan:
    if not past.steps:
        return plan.Plan(failed=past.failed)
    async with store.held():
        return await plan.make(store, past, (await capture.take(store)).snapshot)


async def carry_out(
    store: Store,
    past: Past,
    previewed: plan.Plan,
    with_doubtful: bool,
    record: Callable[[tuple[str, str]], None],
) -> dict[str, str]:
    """`record` gets the snapshots that undo this, before any file changes. Returns the paths that
    could not be changed, each with the reason."""
    async with store.held():
        now = (await capture.take(store)).snapshot
        changes = (await plan.make(store, past, now)).chosen(with_doubtful)
        if changes != previewed.chosen(with_doubtful):
            raise DexterError(
                "Files have changed since the preview; nothing was done, so try again"
            )
        record((now.id, (await snapshots.derive(store, now, changes)).id))
        return await restore.apply(store, changes)
