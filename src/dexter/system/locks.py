"""Locks between processes. The kernel drops them when their holder dies, so none goes stale."""

import asyncio
import fcntl
import os
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from pathlib import Path

from dexter.system.files import open_private
from dexter.system.paths import Place

# Paths share a fixed set of lock files, so the folder never grows.
_LOCK_FILES = 256
_POLL_SECONDS = 0.02


def try_lock(fd: int) -> bool:
    """Lock an open file until it is closed, unless someone else holds it."""
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_held(path: Path) -> bool:
    """Asking holds it for an instant, so ask only of a lock that its takers wait for."""
    try:
        fd = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(fd)
    return False


@contextmanager
def showing(sign: Path) -> Iterator[None]:
    """Hold a lock file, once it is free. The holder of a lock that nobody waits for shows that with
    a second file. Onlookers ask `is_held` of this sign, where trying the lock itself could turn a
    taker away."""
    fd = open_private(sign, os.O_RDWR)
    try:
        with locked(fd):
            yield
    finally:
        os.close(fd)


async def wait_for_lock(path: Path, seconds: float) -> int | None:
    """The open, locked file, or None if it stays busy. Its holder may delete it."""
    for attempt in range(round(seconds / _POLL_SECONDS) + 1):
        if attempt:
            await asyncio.sleep(_POLL_SECONDS)
        fd = open_private(path, os.O_RDWR)
        if try_lock(fd) and os.fstat(fd).st_nlink:
            return fd
        os.close(fd)
    return None


@asynccontextmanager
async def holding(path: Path, seconds: float, busy: Exception) -> AsyncIterator[None]:
    """Hold a lock file for a block that may await. Raises `busy` if it is not free in time."""
    if (fd := await wait_for_lock(path, seconds)) is None:
        raise busy
    try:
        yield
    finally:
        os.close(fd)


@contextmanager
def locked(fd: int) -> Iterator[None]:
    """Hold an open file for a short section that does not await."""
    fcntl.flock(fd, fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.flock(fd, fcntl.LOCK_UN)


def lock_file(real: str) -> Path:
    return Place.LOCKS.path / f"{zlib.crc32(os.fsencode(real)) % _LOCK_FILES:02x}"


def locked_path(path: Path) -> AbstractContextManager[None]:
    """Hold a file, by its real path, for one read-change-write. Never nest these."""
    return showing(lock_file(os.path.realpath(path)))
