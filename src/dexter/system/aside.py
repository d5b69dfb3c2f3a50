"""Putting away what git cannot hold, or would overwrite."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path


def direct(top: Path, path: str) -> bool:
    """Whether no link leads to it. Through one, a write could land anywhere."""
    place = top / path  # `resolve` fails on a loop of links, or since Python 3.13 lets it pass
    return ".." not in place.parent.parts and not any(map(os.path.islink, place.parents))


def obstacles(top: Path, path: str) -> list[str]:
    """What stands where that file is to be: itself, or what should be one of its folders."""
    parts = path.split("/")
    for name in ("/".join(parts[: n + 1]) for n in range(len(parts))):
        if not os.path.lexists(place := top / name):
            break
        if name == path or place.is_symlink() or not place.is_dir():
            return [name]
    return []


def put_aside(top: Path, paths: Iterable[str], git_folder: Path) -> Path:
    """Move them to a new folder, which is returned. An agent cannot foresee its name."""
    kept = Path(tempfile.mkdtemp(prefix="dexter-kept-", dir=git_folder))
    for path in paths:
        (kept / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(top / path, kept / path)
    return kept
