"""Stored snapshots. Each is a commit without parents, whose message holds what a tree cannot."""

import json
import stat
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dexter.rewind.store import Store
from dexter.system.documents import refuse_later
from dexter.system.files import replace_file
from dexter.system.git_command import join_names, split_names

NOTES_VERSION = 1
REFS = "refs/snapshots"
_ABSENT = f"0 {'0' * 40}"


class Version(Struct, frozen=True):
    """What one path held. None stands for no file."""

    blob: str
    mode: int
    """As in `st_mode`. A symlink has no permission bits."""


class Notes(Struct, frozen=True, rename="camel"):
    version: int = NOTES_VERSION
    usual_mode: int = 0o644
    """The permissions of most files that are not executable."""
    modes: dict[str, int] = {}
    """Those of each file that has others."""
    left_out: frozenset[str] = frozenset()
    """Files and folders that were there but are not stored: ignored, too large or unreadable."""
    fresh: tuple[str, ...] = ()
    """Files so new that git, which goes by whole seconds, would miss a `chmod` of them."""
    foreign: frozenset[str] = frozenset()
    """Files that changed since the run's last snapshot, but may not be the agent's work."""
    time: float = 0
    """When it was begun, in seconds since the epoch."""

    def usual(self, executable: bool) -> int:
        return self.usual_mode | (self.usual_mode & 0o444) >> 2 if executable else self.usual_mode

    def omits(self, path: str) -> bool:
        """Whether it says nothing that `path` is not in the tree."""
        while path and path not in self.left_out:
            path = path.rpartition("/")[0]
        return bool(path)

    def with_modes(self, modes: Mapping[str, int | None]) -> "Notes":
        """`modes` holds an `st_mode` for each file that has changed, or None if it is gone."""
        odd = {path: mode for path, mode in self.modes.items() if path not in modes}
        for path, mode in modes.items():
            usual = self.usual(bool((mode or 0) & stat.S_IXUSR))
            if mode and stat.S_ISREG(mode) and stat.S_IMODE(mode) != usual:
                odd[path] = stat.S_IMODE(mode)
        return replace(self, modes=odd)


class Snapshot(Struct, frozen=True):
    id: str
    notes: Notes

    def version(self, path: str, git_mode: str, blob: str) -> Version | None:
        mode = int(git_mode, 8)
        if not stat.S_ISREG(mode):
            return Version(blob, mode) if mode else None
        usual = self.notes.usual(bool(mode & stat.S_IXUSR))
        return Version(blob, stat.S_IFREG | self.notes.modes.get(path, usual))


class Change(Struct, frozen=True):
    path: str
    before: Version | None
    after: Version | None


async def read_objects(store: Store, ids: Iterable[str]) -> dict[str, bytes]:
    """Those that the store has."""
    output = await store.git("cat-file", "--batch", given="".join(f"{id}\n" for id in ids).encode())
    found, at = {}, 0
    while at < len(output):
        start = output.index(b"\n", at) + 1
        id, *facts = output[at:start].decode().split()
        at = start
        if facts != ["missing"]:
            at += int(facts[1]) + 1
            found[id] = output[start : at - 1]
    return found


async def load(store: Store, ids: Iterable[str]) -> dict[str, Snapshot]:
    """Those that the store still has."""
    found = {}
    for id, commit in (await read_objects(store, ids)).items():
        try:
            # Not our own JSON reader, since names that are not UTF-8 must come back as they were.
            fields = json.loads(commit.partition(b"\n\n")[2])
            refuse_later(fields, store.folder, NOTES_VERSION)
            notes = msgspec.convert(fields, Notes)
        except ValueError:
            continue
        found[id] = Snapshot(id, notes)
    return found


async def save(store: Store, tree: str, notes: Notes) -> Snapshot:
    message = json.dumps(msgspec.to_builtins(notes)).encode()
    id = await store.git("commit-tree", tree, given=message)
    replace_file(store.repository / REFS / f"{time.time_ns():020}", id)
    return Snapshot(id.decode().strip(), notes)


async def write_tree(store: Store, index: Path) -> str:
    return (await store.git("write-tree", index=index)).decode().strip()


async def put_in_index(store: Store, index: Path, versions: Mapping[str, Version | None]) -> None:
    if versions:
        lines = [
            f"{f'{version.mode:o} {version.blob}' if version else _ABSENT}\t{path}"
            for path, version in sorted(versions.items(), key=lambda item: item[1] is not None)
        ]
        await store.git("update-index", "-z", "--index-info", given=join_names(lines), index=index)


async def derive(store: Store, base: Snapshot, changes: Collection[Change]) -> Snapshot:
    """What the project will be once the changes are made."""
    index = store.scratch_file()
    await store.git("read-tree", base.id, index=index)
    await put_in_index(store, index, {change.path: change.after for change in changes})
    notes = base.notes.with_modes({c.path: c.after.mode if c.after else None for c in changes})
    return await save(store, await write_tree(store, index), notes)


async def versions_in(store: Store, snapshot: Snapshot, paths: set[str]) -> dict[str, Version]:
    found = {}
    for line in split_names(await store.git("ls-tree", "-r", "-z", snapshot.id)):
        facts, _, path = line.partition("\t")
        if path in paths:
            mode, _, blob = facts.split()
            if version := snapshot.version(path, mode, blob):
                found[path] = version
    return found


async def blobs_in(store: Store, snapshot: Snapshot) -> set[str]:
    lines = split_names(await store.git("ls-tree", "-r", "-z", snapshot.id))
    return {line.split(maxsplit=3)[2] for line in lines}


async def changes_between(store: Store, old: Snapshot, new: Snapshot) -> list[Change]:
    """A file that only one of the two left out was not made or deleted, so it is no change."""
    fields = split_names(await store.git("diff-tree", "-r", "-z", "--no-renames", old.id, new.id))
    changes = list(_in_trees(fields, old, new))
    chmodded = {path for path, _ in old.notes.modes.items() ^ new.notes.modes.items()}
    if chmodded := chmodded - set(fields[1::2]):
        before, after = [await versions_in(store, side, chmodded) for side in (old, new)]
        changes += [Change(path, before[path], after[path]) for path in before]
    return changes


def _in_trees(fields: list[str], old: Snapshot, new: Snapshot) -> Iterator[Change]:
    for facts, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_blob, new_blob, _ = facts.removeprefix(":").split()
        before, after = old.version(path, old_mode, old_blob), new.version(path, new_mode, new_blob)
        if (before or not old.notes.omits(path)) and (after or not new.notes.omits(path)):
            yield Change(path, before, after)
