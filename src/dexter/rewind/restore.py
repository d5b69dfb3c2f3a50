"""Making a plan's changes on disk. Each file is replaced at one stroke, or not at all."""

import hashlib
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dexter.guard.places import real, within
from dexter.rewind.snapshots import Change, Version, read_objects
from dexter.rewind.store import Store
from dexter.system.files import PRIVATE_FILE, write_all

_FILES_IN_MEMORY = 64


class _InTheWay(Exception):
    pass


async def apply(store: Store, changes: Sequence[Change]) -> dict[str, str]:
    """Returns the paths that stay as they were, each with the reason."""
    left = {}
    ordered = sorted(changes, key=lambda change: change.after is not None)  # to clear the way
    for start in range(0, len(ordered), _FILES_IN_MEMORY):
        batch = ordered[start : start + _FILES_IN_MEMORY]
        contents = await read_objects(store, {c.after.blob for c in batch if c.after})
        for change in batch:
            path = store.root / change.path
            try:
                _require(path, change.before)
                if change.after:
                    _put(path, contents[change.after.blob], change.after.mode)
                else:
                    _remove(path, store.places.cwd)
            except _InTheWay as reason:
                left[change.path] = str(reason)
            except OSError as error:
                left[change.path] = error.strerror or str(error)
    return left


def _require(path: Path, expected: Version | None) -> None:
    """A last look, so that nothing is overwritten that no snapshot holds."""
    if real(path.parent) != path.parent:
        raise _InTheWay("Its folder is now a link")
    found = None
    if path.is_symlink():
        found = _blob_id(os.fsencode(os.readlink(path)))
    elif path.is_file():
        found = _blob_id(path.read_bytes())
    elif path.is_dir() and not expected:
        for folder, _, _ in os.walk(path, topdown=False):
            os.rmdir(folder)
    elif path.exists():
        raise _InTheWay("It is no longer a file")
    if found != (expected.blob if expected else None):
        raise _InTheWay("It has just changed")


def _blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def _put(path: Path, content: bytes, mode: int) -> None:
    """Not `replace_file`, which writes through symlinks and hard links."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".dexter-{os.urandom(6).hex()}.tmp")
    try:
        if stat.S_ISLNK(mode):
            os.symlink(content, temporary)
        else:
            owner = (path if os.path.lexists(path) else path.parent).lstat()
            fd = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, PRIVATE_FILE)
            try:
                with suppress(PermissionError):
                    os.fchown(fd, owner.st_uid, owner.st_gid)
                write_all(fd, content)
                os.fchmod(fd, stat.S_IMODE(mode))
            finally:
                os.close(fd)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _remove(path: Path, cwd: Path) -> None:
    """Folders that this empties go too, but not the one in which the session works."""
    path.unlink()
    with suppress(OSError):
        for folder in path.parents:
            if within(cwd, folder):
                break
            folder.rmdir()
