"""Noticing that a branch or a checkout has moved, without starting git at every poll."""

import hashlib
import os
from contextlib import suppress

from dexter.autonomy.repository import Repository

_FILES = ("HEAD", "packed-refs", "reftable/tables.list")


def refs_stamp(repository: Repository) -> str:
    """Take it before reading, so that a commit in between is not missed. Git replaces a file to
    change a ref, which gives it another inode."""
    shared = repository.shared
    homes = (shared, *shared.glob("worktrees/*"))
    paths = [os.path.join(home, name) for home in homes for name in _FILES]
    for place in ("heads", "remotes"):
        for folder, _, names in os.walk(shared / "refs" / place):
            paths += (os.path.join(folder, name) for name in names)
    found = []
    for path in sorted(paths):
        with suppress(OSError):
            found.append((path, (stat := os.stat(path)).st_ino, stat.st_mtime_ns))
    return hashlib.sha256(ascii(found).encode()).hexdigest()
