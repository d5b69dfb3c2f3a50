"""Bringing a task's changes into the client's checkout: all of them, once, or none.

The new files are first made in the agent folder, and then a plan is written. From that moment the
changes count as applied: whoever next holds the checkout's lock finishes the plan if need be.
"""

import hashlib
import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dexter.guard.places import Zone
from dexter.swarm.cluster.transfer.origin import Origin
from dexter.swarm.worktrees.record import fingerprint
from dexter.system import stored, trees
from dexter.system.aside import direct, obstacles
from dexter.system.errors import DexterError
from dexter.system.files import PRIVATE_FOLDER, replace_file
from dexter.system.git_command import Git, join_names
from dexter.system.locks import wait_for_lock
from dexter.system.paths import PROJECT_DIR, Place
from dexter.system.text import listed
from dexter.system.tree_merge import MergeConflict, merge_trees

MAX_CHANGED_FILES = 20_000
MAX_CHANGED_BYTES = 1 << 30
LOCK_SECONDS = 600
_FORBIDDEN_NAMES = {"", ".", "..", ".git", PROJECT_DIR}
_MODES = ("000000", "100644", "100755", "120000")
_NO_FILE = "none"


class _Step(Struct, frozen=True):
    name: str
    before: str
    after: str
    """Fingerprints."""


class _Plan(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    receipt: Path
    steps: list[_Step]
    """Deletions come first. The new file of each other step is named by the step's number."""


class _Refused(Exception):
    pass


async def apply(origin: Origin, base: str, work: str, receipt: Path) -> str:
    """Gives nothing, or the start of a sentence on why not. `receipt` is a file that keeps that
    answer, for whoever asks again."""
    key = hashlib.sha256(os.fsencode(origin.top)).hexdigest()[:16]
    pending = Place.CLUSTER.path / "applying" / key
    if (lock := await wait_for_lock(Place.LOCKS.path / f"applying-{key}", LOCK_SECONDS)) is None:
        raise DexterError(f"Another Dexter keeps changing {origin.top}; end or resume it.")
    try:
        _finish(origin.top, pending)
        if not receipt.exists():
            try:
                steps = await _prepare(origin, base, work, pending)
            except (_Refused, DexterError, OSError) as reason:
                why = f"Its changes were not applied, since {str(reason).rstrip('.')}"
                replace_file(receipt, why.encode(errors="replace"))
            else:
                stored.write(pending / "plan", _Plan(receipt=receipt, steps=steps))
            _finish(origin.top, pending)
        return receipt.read_text("utf-8")
    finally:
        os.close(lock)


async def _prepare(origin: Origin, base: str, work: str, pending: Path) -> list[_Step]:
    wanted, top = await trees.differences(origin.git, work, base), origin.top
    await _require_harmless(origin, wanted)
    seen = _fingerprints(origin, wanted)
    async with origin.apart() as (git, folder):
        ours = await origin.tree(git, base, wanted)
        try:
            merged = await merge_trees(origin.git, base, ours, work)
        except MergeConflict as clash:
            raise _Refused(f"they conflict with other changes to {listed(clash.paths)}") from None
        entries = await trees.differences(origin.git, merged, ours)
        gone = {name for name, entry in entries.items() if trees.absent(entry)}
        new = [name for name in entries if name not in gone]
        _require_room(origin, new, gone)
        await git.run("read-tree", merged)
        words = ("checkout-index", f"--prefix={folder}/new/", "-z", "--stdin")
        await git.run(*words, given=join_names(new))
        pending.mkdir(PRIVATE_FOLDER, parents=True)
        steps = [_Step(name, seen[name], _NO_FILE) for name in gone]
        earlier = await trees.differences(origin.git, ours, merged)
        for name in new:
            if not direct(folder, f"new/{name}"):
                raise _Refused(f"a link leads to {listed([name])}")
            made = Path(shutil.move(folder / "new" / name, pending / str(len(steps))))
            if earlier[name][:3] == entries[name][:3] == "100" and not made.is_symlink():
                _keep_mode(top / name, made, earlier[name][:6], entries[name][:6])
            steps.append(_Step(name, seen[name], fingerprint(made)))
    if edited := [name for name, now in _fingerprints(origin, wanted).items() if now != seen[name]]:
        raise _Refused(f"{listed(edited)} changed just then")
    return steps


async def _require_harmless(origin: Origin, wanted: trees.Entries) -> None:
    if len(wanted) > MAX_CHANGED_FILES:
        raise _Refused(f"they touch over {MAX_CHANGED_FILES:,} files")
    guarded = [
        name
        for name, entry in wanted.items()
        if not _FORBIDDEN_NAMES.isdisjoint(name.lower().split("/"))
        or not entry.startswith(_MODES)
        or origin.places.zone(origin.top / name) is not Zone.PROJECT
        or origin.withholds(name)
        or any(os.path.lexists(at / ".git") for at in _folders(origin.top, f"{name}/."))
    ]
    if guarded:
        raise _Refused(f"a worker may not change {listed(guarded)}")
    if await _bytes_of(origin.git, wanted) > MAX_CHANGED_BYTES:
        raise _Refused(f"they are over {MAX_CHANGED_BYTES >> 30} GB")


async def _bytes_of(git: Git, entries: trees.Entries) -> int:
    blobs = "".join(f"{e.split()[1]}\n" for e in entries.values() if not trees.absent(e))
    sizes = await git.text("cat-file", "--batch-check=%(objectsize)", given=blobs.encode())
    return sum(map(int, sizes.split()))


def _require_room(origin: Origin, new: list[str], gone: set[str]) -> None:
    """Ignored files, which no tree shows, can be in the way."""
    top = origin.top
    for name in new:
        for found in obstacles(top, name):
            if found in gone or (found == name and origin.has_file(name)):
                continue
            if not _is_folder(top / found) or not gone.issuperset(_files_in(top, found)):
                raise _Refused(f"{listed([found])} is in the way")
    for name in (*new, *gone):
        folder = next(at for at in (top / name).parents if _is_folder(at))
        if not os.access(folder, os.W_OK):
            raise _Refused(f"{folder} cannot be written")


def _keep_mode(old: Path, new: Path, was: str, becomes: str) -> None:
    """Git knows only whether a file can be run, and a private one is to stay so."""
    mode = stat.S_IMODE(old.stat().st_mode) & 0o777
    if was != becomes:
        mode = mode | (mode & 0o444) >> 2 if becomes == "100755" else mode & ~0o111
    new.chmod(mode)


def _finish(top: Path, pending: Path) -> None:
    """It does not await, so only a kill can come between its steps."""
    if (pending / "plan").exists():
        plan = stored.read(pending / "plan", _Plan)
        if not plan.receipt.exists():
            steps = enumerate(plan.steps)
            missed = [step.name for n, step in steps if not _take(top, step, pending / str(n))]
            why = f"Its changes were applied but for {listed(missed)}, which could not be written"
            replace_file(plan.receipt, why.encode(errors="replace") if missed else b"")
        (pending / "plan").unlink()
    shutil.rmtree(pending, ignore_errors=True)


def _take(top: Path, step: _Step, made: Path) -> bool:
    path, deleting = top / step.name, step.after == _NO_FILE
    if not (deleting or os.path.lexists(made)):
        return True
    try:
        if not direct(top, step.name):
            return deleting
        if (now := fingerprint(path)) != step.before:
            return now == step.after
        if deleting:
            path.unlink()
            with suppress(OSError):
                for folder in _folders(top, step.name):
                    if Path.cwd().is_relative_to(folder):
                        break
                    folder.rmdir()
        else:
            _put(made, path)
    except OSError:
        return False
    return True


def _put(made: Path, path: Path) -> None:
    """Not `replace_file`, which writes through links."""
    if _is_folder(path):
        for empty, _, _ in os.walk(path, topdown=False):
            os.rmdir(empty)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".dexter-{os.urandom(6).hex()}.tmp")
    try:
        shutil.copy(made, temporary, follow_symlinks=False)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    made.unlink()


def _fingerprints(origin: Origin, names: Collection[str]) -> dict[str, str]:
    return {n: fingerprint(origin.top / n) if origin.has_file(n) else _NO_FILE for n in names}


def _folders(top: Path, name: str) -> list[Path]:
    """Those between the checkout and the file, innermost first."""
    parts = name.split("/")
    return [top.joinpath(*parts[:n]) for n in range(len(parts) - 1, 0, -1)]


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _files_in(top: Path, name: str) -> Iterator[str]:
    for entry in os.listdir(top / name):
        inner = f"{name}/{entry}"
        yield from _files_in(top, inner) if _is_folder(top / inner) else [inner]
