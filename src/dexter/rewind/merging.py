"""Taking changes back out of one file that may have been edited since."""

import stat
from collections.abc import Sequence
from contextlib import suppress

from dexter.rewind.snapshots import Change, Version, read_objects
from dexter.rewind.store import Store


class Conflict(Exception):
    """Another edit is in the way."""


async def without(store: Store, now: Version | None, changes: Sequence[Change]) -> Version | None:
    """The file with the changes, given oldest first, taken out."""
    with suppress(Conflict):
        return await _one_by_one(store, now, changes)
    # What a later change has already taken back need not come out, and so is in nobody's way.
    joined: list[Change] = []
    for change in changes:
        if joined and joined[-1].after == change.before:
            change = Change(change.path, joined.pop().before, change.after)
        joined.append(change)
    return await _one_by_one(store, now, joined)


async def _one_by_one(
    store: Store, now: Version | None, changes: Sequence[Change]
) -> Version | None:
    for change in reversed(changes):
        if now == change.after:
            now = change.before
        elif change.before not in (now, change.after):
            now = await _merge(store, now, change.after, change.before)
    return now


async def _merge(
    store: Store, ours: Version | None, base: Version | None, theirs: Version | None
) -> Version:
    if not (ours and base and theirs and all(stat.S_ISREG(v.mode) for v in (ours, base, theirs))):
        raise Conflict
    mode = theirs.mode if ours.mode == base.mode else ours.mode
    if base.blob == ours.blob:
        return Version(theirs.blob, mode)
    if theirs.blob in (base.blob, ours.blob):
        return Version(ours.blob, mode)
    blobs = ours.blob, base.blob, theirs.blob
    contents = await read_objects(store, blobs)
    files = [str(store.scratch_file(contents[blob])) for blob in blobs]
    merged = await store.attempt("merge-file", "--stdout", *files)
    if merged.code:  # a binary file too
        raise Conflict
    blob = await store.git("hash-object", "-w", "--stdin", given=merged.output)
    return Version(blob.decode().strip(), mode)
