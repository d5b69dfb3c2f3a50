"""Keeping the stores within their caps. The oldest snapshots, and projects, go first."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from dexter.rewind.snapshots import REFS
from dexter.rewind.store import Store
from dexter.system.locks import try_lock
from dexter.system.paths import StorePart

MAX_SNAPSHOTS = 1_000
MAX_STORE_BYTES = 2 << 30
MAX_TOTAL_BYTES = 5 << 30
MAX_IDLE_DAYS = 30
_ALWAYS_KEPT = 2
"""Those around the latest prompt."""


async def trim(store: Store) -> None:
    """Half goes at a time, so that repacking is rare."""
    refs = sorted((store.repository / REFS).glob("[0-9]*"))
    size = await _size(store)
    while len(refs) > _ALWAYS_KEPT and (len(refs) > MAX_SNAPSHOTS or size > MAX_STORE_BYTES):
        kept = max(len(refs) // 2, _ALWAYS_KEPT)
        for ref in refs[:-kept]:
            ref.unlink()
        refs = refs[-kept:]
        await store.git("repack", "-a", "-d", "-n", "-q", "--window=0", "--no-write-bitmap-index")
        await store.git("prune")
        size = await _size(store)
    (store.folder / StorePart.SIZE).write_text(str(size))
    _remove_others(store.folder, size)


async def _size(store: Store) -> int:
    lines = (await store.git("count-objects", "-v")).decode().splitlines()
    return sum(int(line.split()[1]) << 10 for line in lines if line.startswith("size"))


def _remove_others(own: Path, total: int) -> None:
    others = []
    for folder in own.parent.iterdir():
        with suppress(OSError):
            if folder != own:
                others.append((folder.stat().st_mtime, folder))  # each use makes a folder in it
    for used, folder in sorted(others, reverse=True):
        with suppress(OSError, ValueError):
            total += int((folder / StorePart.SIZE).read_text())
        if total > MAX_TOTAL_BYTES or time.time() - used > MAX_IDLE_DAYS * 86_400:
            with suppress(OSError):
                _remove(folder)


def _remove(folder: Path) -> None:
    """Unless it is in use. The repository goes at one stroke, so no kill leaves half of it."""
    lock = os.open(folder / StorePart.LOCK, os.O_RDWR)
    try:
        if try_lock(lock):
            scratch = folder / StorePart.SCRATCH
            shutil.rmtree(scratch, ignore_errors=True)
            with suppress(FileNotFoundError):
                (folder / StorePart.REPOSITORY).rename(scratch)
                shutil.rmtree(scratch)
            (folder / StorePart.SIZE).unlink(missing_ok=True)
            (folder / StorePart.LOCK).unlink()
            folder.rmdir()
    finally:
        os.close(lock)
