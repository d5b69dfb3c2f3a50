"""Taking a snapshot. The shadow repository's index spares it the files that have not changed."""

import asyncio
import os
import re
import stat
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.rewind import ignoring, snapshots
from dexter.rewind.snapshots import Notes, Snapshot, Version
from dexter.rewind.store import Refused, Store
from dexter.system.files import replace_file
from dexter.system.git_command import join_names, split_names

MAX_FILE_BYTES = 10 << 20
MAX_NEW_FILES = 200_000
MAX_NEW_BYTES = 1 << 30
_FRESH_SECONDS = 1.1
_LOOSE_FILES = 200
"""More go straight into a pack, which is several times faster than a file for each."""
_PACK_FILES = 5_000
"""Git's time to write one grows with the square of this."""
_UNREADABLE = re.compile(r"could not open directory '(.+)/'")
_SEED = Version("e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", stat.S_IFREG | 0o644)

Span = tuple[float, float]
"""From when to when, in seconds since the epoch."""


class Taken(Struct, frozen=True):
    snapshot: Snapshot
    too_large: list[str]


class _Survey:
    """What `lstat` says of the paths that may have changed."""

    def __init__(self, root: Path) -> None:
        self._root = f"{root}/"
        self.stored: dict[str, os.stat_result] = {}
        self.dropped: list[str] = []
        self.left_out: set[str] = set()
        self.too_large: list[str] = []
        self._is_real: dict[str, bool] = {}

    def add(self, paths: Iterable[str]) -> None:
        for path in paths:
            try:
                facts = os.lstat(self._root + path)
            except (FileNotFoundError, NotADirectoryError):
                self.dropped.append(path)
            except OSError:
                self._leave_out(path)
            else:
                self._sort(path, facts)

    def _sort(self, path: str, facts: os.stat_result) -> None:
        if stat.S_ISDIR(facts.st_mode) or self._behind_link(path):
            self.dropped.append(path)
        elif stat.S_ISLNK(facts.st_mode):
            self.stored[path] = facts
        elif not (stat.S_ISREG(facts.st_mode) and os.access(self._root + path, os.R_OK)):
            self._leave_out(path)
        elif facts.st_size > MAX_FILE_BYTES:
            self._leave_out(path)
            self.too_large.append(path)
        else:
            self.stored[path] = facts

    def _leave_out(self, path: str) -> None:
        self.dropped.append(path)
        self.left_out.add(path)

    def _behind_link(self, path: str) -> bool:
        folder = os.path.dirname(self._root + path)
        if folder not in self._is_real:
            self._is_real[folder] = os.path.realpath(folder) == folder
        return not self._is_real[folder]


async def take(store: Store, since: str | None = None, idle: Sequence[Span] = ()) -> Taken:
    """`idle` holds the times after the snapshot `since` at which the agent changed nothing."""
    started = time.time()
    kept, index = store.repository / "index", store.scratch_file()
    notes = await _latest_notes(store)
    if notes and kept.exists():
        os.link(kept, index)  # git replaces it whole, and trusts entries by its time stamp
    survey = await _survey(store, index, notes or Notes())
    await _add(store, index, survey.stored)
    tree = await snapshots.write_tree(store, index)
    modes = {path: facts.st_mode for path, facts in survey.stored.items()}
    notes = replace(
        (notes or _first_notes(modes.values())).with_modes(dict.fromkeys(survey.dropped) | modes),
        left_out=frozenset(survey.left_out),
        fresh=tuple(p for p, f in survey.stored.items() if f.st_ctime > started - _FRESH_SECONDS),
        foreign=await _foreign(store, since, tree, idle) if since else frozenset(),
        time=started,
    )
    snapshot = await snapshots.save(store, tree, notes)
    # In this order, since an index that lags only makes the next snapshot look at more files.
    replace_file(store.repository / "HEAD", f"{snapshot.id}\n".encode())
    with suppress(FileNotFoundError):  # an empty project has none
        index.replace(kept)
    return Taken(snapshot, survey.too_large)


async def _latest_notes(store: Store) -> Notes | None:
    head = (store.repository / "HEAD").read_text().strip()
    found = {} if head.startswith("ref:") else await snapshots.load(store, [head])
    return found[head].notes if found else None


def _first_notes(modes: Iterable[int]) -> Notes:
    counts = Counter(mode & 0o666 for mode in modes if stat.S_ISREG(mode))
    return Notes(usual_mode=counts.most_common(1)[0][0]) if counts else Notes()


async def _survey(store: Store, index: Path, latest: Notes) -> _Survey:
    """It also takes what is gone out of the index, before git looks for what took its place."""
    survey = _Survey(store.root)
    await ignoring.write_rules(store)
    touched = split_names(await store.git("diff-files", "-z", "--name-only", index=index))
    await asyncio.to_thread(survey.add, {*touched, *latest.fresh})
    await snapshots.put_in_index(store, index, dict.fromkeys(survey.dropped))
    new, ignored = await _unknown_files(store, index)
    if len(new) > MAX_NEW_FILES:
        raise Refused(f"the project has over {MAX_NEW_FILES:,} files; put some in .gitignore")
    survey.left_out.update(ignored)
    if Notes(left_out=frozenset(ignored)).omits(os.path.relpath(store.places.cwd, store.root)):
        raise Refused(f"git ignores {store.places.cwd}; run `git init` there to make it a project")
    if ignored:
        new += await ignoring.tracked_though_ignored(store)
    await asyncio.to_thread(survey.add, new)
    if sum(facts.st_size for facts in survey.stored.values()) > MAX_NEW_BYTES:
        raise Refused(f"the project has over {MAX_NEW_BYTES >> 30} GB; put some in .gitignore")
    return survey


async def _unknown_files(store: Store, index: Path) -> tuple[list[str], list[str]]:
    """The paths that the index lacks: those to store, and those that are ignored or unreadable.

    Git enters a nested repository only if the index has a path in it, so it is lent one.
    """
    words = ("status", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching")
    seeds: dict[str, Version] = {}
    while True:
        ran = store.checked(await store.attempt(*words, index=index))
        lines = split_names(ran.output)
        new = [line[3:] for line in lines if line.startswith("??")]
        nested = {f"{path}.dexter-seed.tmp": _SEED for path in new if path.endswith("/")}
        if nested.keys() <= seeds.keys():
            break
        await snapshots.put_in_index(store, index, nested)
        seeds |= nested
    await snapshots.put_in_index(store, index, dict.fromkeys(seeds))
    ignored = [line[3:].removesuffix("/") for line in lines if line.startswith("!!")]
    return new, ignored + _UNREADABLE.findall(ran.complaints)


async def _add(store: Store, index: Path, files: Iterable[str]) -> None:
    paths = sorted(files)
    packed = ("-c", "core.bigFileThreshold=1") if len(paths) > _LOOSE_FILES else ()
    words = (*packed, "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
    for start in range(0, len(paths), _PACK_FILES):
        await store.git(*words, given=join_names(paths[start : start + _PACK_FILES]), index=index)


async def _foreign(store: Store, since: str, tree: str, idle: Sequence[Span]) -> frozenset[str]:
    """Files that changed while no call ran, and old ones that were moved in from where no snapshot
    holds them: a rewind would delete the only copy."""
    if not (earlier := (await snapshots.load(store, [since])).get(since)):
        return frozenset()  # there is no undo for this to matter to
    fields = split_names(await store.git("diff-tree", "-r", "-z", "--no-renames", since, tree))
    found, old = set(), {}
    for line, path in zip(fields[::2], fields[1::2], strict=True):
        with suppress(OSError):
            facts = os.lstat(f"{store.root}/{path}")
            if stat.S_ISDIR(facts.st_mode):
                continue
            if any(start < facts.st_ctime < end for start, end in idle):
                found.add(path)
            elif facts.st_mtime < earlier.notes.time - _FRESH_SECONDS:
                old[path] = line.split()[3]
    held = await snapshots.blobs_in(store, earlier) if old else set()
    return frozenset(found.union(path for path, blob in old.items() if blob not in held))
