"""Questions about files, asked in bulk so that each costs one round trip. Portable."""

import os
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path


def describe(paths: Sequence[str]) -> list[tuple[str, int, int]]:
    """For each its real path, its own mode, and the mode of what it leads to; 0 for none."""
    return [(os.path.realpath(path), _mode(path, False), _mode(path, True)) for path in paths]


def _mode(path: str, follow: bool) -> int:
    try:
        return os.stat(path, follow_symlinks=follow).st_mode
    except (OSError, ValueError):
        return 0


def entries(tops: Sequence[str], limit: int, below: int) -> list[str]:
    found: list[str] = []
    for top in tops:
        folders, enough = deque([top]), len(found) + max(below, 1)
        while folders and len(found) < min(limit, enough):
            with suppress(OSError), os.scandir(folders.popleft()) as listed:
                for entry in islice(listed, limit - len(found)):
                    found.append(entry.path)
                    if below and entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
    return found


def first_named(folders: Sequence[Path], names: Sequence[str]) -> list[Path]:
    """From each folder, the file with the earliest of the names, which are in lower case."""
    found: list[Path] = []
    for folder in folders:
        with suppress(OSError):
            present = (name for name in os.listdir(folder) if name.lower() in names)
            ranked = sorted(present, key=lambda name: (names.index(name.lower()), name))
            found += [folder / name for name in ranked if os.path.isfile(folder / name)][:1]
    return found


def head(path: Path, limit: int) -> bytes:
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        return file.read(limit) or b""
