"""Copying untracked files from a checkout into its worktree."""

import asyncio
import glob
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from dexter.guard.places import real
from dexter.swarm.worktrees.moving import Move
from dexter.swarm.worktrees.venvs import is_venv, layer_over


async def copy_files(patterns: Sequence[str], move: Move) -> list[str]:
    """Gives the files and whole folders that are new. Nothing is overwritten, and no link is
    followed, since an agent in a sandbox may have made it."""
    copying = asyncio.create_task(asyncio.to_thread(_copy_all, patterns, move))
    try:
        return await asyncio.shield(copying)
    finally:
        await asyncio.wait([copying])  # a thread that went on would bring a deleted worktree back


def _copy_all(patterns: Sequence[str], move: Move) -> list[str]:
    checkout, copied = move.checkouts[0], list[str]()
    for pattern in patterns:
        for name in sorted(
            glob.glob(pattern, root_dir=checkout, recursive=True, include_hidden=True)
        ):
            source, target = checkout / name, move.worktree / name
            if ".git" not in Path(name).parts and all(
                real(p.parent) == p.parent for p in (source, target)
            ):
                target.parent.mkdir(parents=True, exist_ok=True)
                copied += (
                    str(new.relative_to(move.worktree)) for new in _add(source, target, move)
                )
    return copied


def _add(source: Path, target: Path, move: Move) -> Iterator[Path]:
    if not os.path.lexists(target):
        _copy(source, target, move)
        yield target
    elif all(path.is_dir() and not path.is_symlink() for path in (source, target)):
        for name in set(os.listdir(source)) - {".git"}:
            yield from _add(source / name, target / name, move)


def _copy(source: Path, target: Path, move: Move) -> None:
    if source.is_dir() and is_venv(source):
        layer_over(source, target, move)
    elif source.is_symlink():
        # npm links the packages of a workspace, and these must be the worktree's.
        leads_to = Path(os.path.normpath(source.parent / os.readlink(source)))
        target.symlink_to(move.moved(leads_to))
    elif source.is_dir():
        target.mkdir()
        for name in os.listdir(source):
            if source / name != move.worktree:
                _copy(source / name, target / name, move)
    elif source.is_file():
        shutil.copy2(source, target)
