"""A mount can guard only what exists, so blanks stand in for what is missing."""

import fcntl
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path


class Placeholders:
    """Removing a file lifts every mount on it, so each sandbox holds a shared lock on the folder,
    and the last to leave clears up, also after one that was killed."""

    def __init__(self) -> None:
        self._locks: dict[Path, int] = {}
        self._files: dict[Path, bytes] = {}
        self._folders: set[Path] = set()

    def provide(self, blanks: Mapping[Path, bytes | None]) -> None:
        for path, blank in blanks.items():
            if blank is None and not os.path.lexists(path) and _can_make(path):
                path.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._folders.add(path)
            if os.access(path.parent, os.W_OK | os.R_OK):
                self._lock(path.parent)
                if blank is not None:
                    self._files[path] = blank
                    _create(path, blank)

    def remove(self) -> None:
        for folder, lock in self._locks.items():
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._clear(folder)
            os.close(lock)
        self._locks.clear()

    def _lock(self, folder: Path) -> None:
        if folder not in self._locks:
            self._locks[folder] = os.open(folder, os.O_RDONLY)
            fcntl.flock(self._locks[folder], fcntl.LOCK_SH)

    def _clear(self, folder: Path) -> None:
        for path in (path for path in (*self._files, *self._folders) if path.parent == folder):
            with suppress(OSError):
                if path in self._folders:
                    path.rmdir()
                elif path.is_file() and path.read_bytes() == self._files[path]:
                    path.unlink()


def _can_make(path: Path) -> bool:
    """What we cannot make, no command can."""
    nearest = next(filter(os.path.lexists, path.parents))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def _create(path: Path, content: bytes) -> None:
    """Whole at once, since git stops at an empty `commondir`, and never in another's place."""
    if not os.path.lexists(path):
        with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as file:
            file.write(content)
            os.chmod(file.name, 0o644)
            with suppress(FileExistsError):
                os.link(file.name, path)
