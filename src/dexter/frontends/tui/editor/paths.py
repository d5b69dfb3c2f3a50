"""The paths that completion offers, and those of this machine."""

import asyncio
import functools
import itertools
import os
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from dexter.tools.tree import walk

MAX_INDEXED_PATHS = 100_000
FRESH_SECONDS = 5
_WALKED_AT_ONCE = 200
Listing = list[tuple[str, str]]
"""Each name in lower case, and as it is offered."""


class Paths(Protocol):
    async def index(self) -> list[str]:
        """All of the project's."""

    def offered(self, indexed: str) -> str:
        """A folder has its slash."""

    def listing(self, folder: str) -> Listing:
        """As far as it is known without waiting."""


class LocalPaths:
    def __init__(self, cwd: Path) -> None:
        self._cwd = cwd

    async def index(self) -> list[str]:
        paths, prefix = [], os.path.join(self._cwd, "")
        with suppress(OSError):
            for path in itertools.islice(walk(self._cwd), MAX_INDEXED_PATHS):
                paths.append(str(path).removeprefix(prefix))
                if len(paths) % _WALKED_AT_ONCE == 0:
                    await asyncio.sleep(0)
        return paths

    def offered(self, indexed: str) -> str:
        return indexed + "/" * os.path.isdir(self._cwd / indexed)

    def listing(self, folder: str) -> Listing:
        with suppress(OSError, ValueError):
            path = self._cwd / os.path.expanduser(folder)
            return _listing(path, path.stat().st_mtime_ns)
        return []


@functools.lru_cache(maxsize=2)
def _listing(folder: Path, changed_at: int) -> Listing:
    with os.scandir(folder) as found:
        entries = itertools.islice(found, MAX_INDEXED_PATHS)
        return sorted((e.name.lower(), e.name + "/" * _is_folder(e)) for e in entries)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
