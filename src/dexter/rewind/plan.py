"""What a rewind would do to each file."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from dexter.rewind import merging, snapshots
from dexter.rewind.history import Past
from dexter.rewind.snapshots import Change, Notes, Snapshot, Version
from dexter.rewind.store import Store


class Plan(Struct, frozen=True):
    changes: tuple[Change, ...] = ()
    """From each file as it is to what it will be."""
    merged: frozenset[str] = frozenset()
    """The paths among them in which another's edit is kept."""
    conflicts: tuple[str, ...] = ()
    """These stay as they are."""
    doubtful: tuple[Change, ...] = ()
    """What it would take, if changes that may not be the agent's were to go too."""
    failed: int = 0
    """How many runs had no snapshot."""
    expired: bool = False
    """Some snapshots are no longer stored."""
    uncovered: tuple[str, ...] = ()
    """What was changed or deleted too, but is in no snapshot."""

    def chosen(self, with_doubtful: bool) -> list[Change]:
        changes = {c.path: c for c in self.changes + self.doubtful * with_doubtful}
        return [change for change in changes.values() if change.before != change.after]


class _FileChanges:
    """Of one file, oldest first."""

    def __init__(self) -> None:
        self.all: list[Change] = []
        self.doubtful: list[Change] = []

    @property
    def sure(self) -> list[Change]:
        return [c for c in self.all if not any(c is other for other in self.doubtful)]


async def make(store: Store, past: Past, now: Snapshot) -> Plan:
    files, uncovered, expired = await _by_file(store, past, now)
    present = await snapshots.versions_in(store, now, set(files))
    changes, merged, conflicts, doubtful = [], set(), [], []
    for path, file in sorted(files.items()):
        before = after = present.get(path)
        if not before and now.notes.omits(path) and os.path.lexists(store.root / path):
            conflicts.append(path)  # no snapshot holds what would be overwritten
            continue
        try:
            after = await merging.without(store, before, file.sure)
        except merging.Conflict:
            conflicts.append(path)
        if after != before:
            changes.append(Change(path, before, after))
            if after != file.sure[0].before:
                merged.add(path)
        if file.doubtful and (further := await _or_else(store, before, file.all, after)) != after:
            doubtful.append(Change(path, before, further))
    return Plan(
        tuple(changes),
        frozenset(merged),
        tuple(conflicts),
        tuple(doubtful),
        past.failed,
        expired,
        tuple(sorted(uncovered)),
    )


async def _by_file(
    store: Store, past: Past, now: Snapshot
) -> tuple[dict[str, _FileChanges], set[str], bool]:
    ids = {id for step in past.steps for id in (step.start, step.end) if id}
    stored = await snapshots.load(store, ids)
    files: defaultdict[str, _FileChanges] = defaultdict(_FileChanges)
    uncovered: set[str] = set()
    for step in past.steps:
        start, end = stored.get(step.start), stored.get(step.end) if step.end else now
        if not (start and end):
            continue
        uncovered.update(_uncovered(store, start.notes, end.notes))
        for change in await snapshots.changes_between(store, start, end):
            file = files[change.path]
            file.all.append(change)
            if step.kind == "rewind":  # the user has chosen to take these back before
                file.doubtful = [c for c in file.doubtful if c.before != change.after]
            elif step.kind == "cut short" or change.path in end.notes.foreign:
                file.doubtful.append(change)
    return files, uncovered, stored.keys() != ids


def _uncovered(store: Store, start: Notes, end: Notes) -> Iterator[str]:
    """Nothing is known of what lies inside an ignored folder."""
    for path in start.left_out:
        try:
            facts = os.lstat(f"{store.root}/{path}")
        except OSError:
            if not end.omits(path) and os.path.basename(path) != "__pycache__":
                yield path
        else:
            if stat.S_ISREG(facts.st_mode) and start.time < facts.st_mtime < end.time:
                yield path


async def _or_else(
    store: Store, now: Version | None, changes: Sequence[Change], otherwise: Version | None
) -> Version | None:
    try:
        return await merging.without(store, now, changes)
    except merging.Conflict:
        return otherwise
