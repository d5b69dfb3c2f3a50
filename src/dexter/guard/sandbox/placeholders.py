"""A mount can cover only what exists, so blanks stand in for what is missing."""

import fcntl
import os
import stat
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

# It tells our folders from the user's, and changes nothing where only the owner may write.
_MARK = stat.S_ISVTX
_ATTEMPTS = 20


class Placeholders:
    """Removing a file lifts every mount on it, so each sandbox holds a shared lock on a blank,
    and the last to leave removes it, also after one that was killed."""

    def __init__(self) -> None:
        self._held: dict[Path, tuple[int, bytes | None]] = {}

    def provide(self, blanks: Mapping[Path, bytes | None]) -> None:
        """What we may not make, no command may, so that is left out."""
        for path, blank in blanks.items():
            for _ in range(_ATTEMPTS):
                try:
                    if self._hold(path, blank):
                        break
                except FileNotFoundError:
                    continue  # another sandbox is just leaving
                except OSError:
                    break

    def remove(self) -> None:
        above = set[Path]()
        for path, (lock, blank) in self._held.items():
            with suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if _is_at(lock, path) and _is_blank(path, blank):
                    if blank is None:
                        _remove_folder(path)
                        above.update(path.parents)
                    else:
                        path.unlink()
            os.close(lock)
        self._held.clear()
        for folder in sorted(above, reverse=True):
            with suppress(OSError):
                if _is_blank(folder, None):
                    _remove_folder(folder)

    def _hold(self, path: Path, blank: bytes | None) -> bool:
        """False if it was removed before we had the lock."""
        if path in self._held:
            if _is_at(self._held[path][0], path):
                return True
            os.close(self._held.pop(path)[0])
        if not os.path.lexists(path):
            with suppress(FileExistsError):
                _make_folder(path) if blank is None else _make_file(path, blank)
        if not _is_blank(path, blank):
            return True
        lock = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        self._held[path] = lock, blank
        fcntl.flock(lock, fcntl.LOCK_SH)
        return _is_at(lock, path)


def _is_at(descriptor: int, path: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(os.fstat(descriptor), os.lstat(path))
    return False


def _is_blank(path: Path, blank: bytes | None) -> bool:
    status = os.lstat(path)
    if blank is None:
        shared = stat.S_IWGRP | stat.S_IWOTH
        return stat.S_ISDIR(status.st_mode) and status.st_mode & (_MARK | shared) == _MARK
    same_size = stat.S_ISREG(status.st_mode) and status.st_size == len(blank)
    return same_size and path.read_bytes() == blank


def _make_folder(path: Path) -> None:
    if not os.path.lexists(path.parent):
        with suppress(FileExistsError):
            _make_folder(path.parent)
    path.mkdir(0o755 | _MARK)


def _remove_folder(path: Path) -> None:
    """One that has come into use is the user's from now on."""
    try:
        path.rmdir()
    except OSError:
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~_MARK)


def _make_file(path: Path, content: bytes) -> None:
    """Whole at once, since git stops at an empty `commondir`, and never in another's place."""
    with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as file:
        file.write(content)
        os.chmod(file.name, 0o644)
        os.link(file.name, path)
