"""The note that code which is not ours may have changed a branch and its checkout.

While it exists, nothing above the commit that it names is trusted. So recovery is the same after
a kill at any instant: save what is there, and go back to that commit.
"""

import asyncio
import hashlib
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dexter.autonomy.repository import Repository
from dexter.system import pids, stored, watcher
from dexter.system.errors import InputError
from dexter.system.git_command import Git

OURS = "dex/"
TOUCH_SECONDS = 5
_CLEAR_UP_SECONDS = 10
_POLL_SECONDS = 0.02


class _Stored(Struct, frozen=True):
    commit: str
    watcher: int
    """With `birth`, the process that ends the writer's commands after a kill."""
    birth: str | None
    version: Literal[1]


class RecoveryNote:
    def __init__(self, repository: Repository, branch: str) -> None:
        self._repository, self._branch = repository, branch
        name = hashlib.sha256(os.fsencode(branch)).hexdigest()[:12]
        self._path = repository.state / f"flight-{name}.json"
        self._index = self._path.with_suffix(".index")
        self.copies_folder = self._path.with_suffix(".files")

    @property
    def open(self) -> bool:
        return self._path.exists()

    @property
    def marked(self) -> str | None:
        """For an onlooker, who does not wait for the run to end."""
        try:
            return stored.read(self._path, _Stored).commit
        except InputError:  # also if it is not open
            return None

    def mark(self, commit: str) -> None:
        pid = watcher.pid()
        stored.write(self._path, _Stored(commit, pid, pids.birth(pid), 1))

    def touch(self) -> None:
        with suppress(OSError):  # it is not open
            os.utime(self._path)

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self.forget_index()

    def forget_index(self) -> None:
        self._index.unlink(missing_ok=True)
        self._index.with_suffix(".index.dexter").unlink(missing_ok=True)

    async def left_behind(self) -> str | None:
        """The commit that a killed run had reached, once none of its processes can still write.
        None also if the user has since gone on, on a branch of their own."""
        if not self.open:
            return None
        note, deadline = stored.read(self._path, _Stored), time.monotonic() + _CLEAR_UP_SECONDS
        while (
            note.birth and pids.birth(note.watcher) == note.birth and note.watcher != watcher.pid()
        ):
            if time.monotonic() > deadline:
                break
            await asyncio.sleep(_POLL_SECONDS)
        return None if await self._overtaken() else note.commit

    async def trusted(self) -> str | None:
        """The same, if the repository still has that commit."""
        commit = await self.left_behind()
        return commit and await Git(self._repository.checkout).commit_of(commit)

    async def _overtaken(self) -> bool:
        if self._branch.startswith(OURS):
            return False
        words = ("for-each-ref", "--format=%(committerdate:unix)", f"refs/heads/{self._branch}")
        committed = int(await Git(self._repository.checkout).text(*words) or 0)
        dead_by = self._path.stat().st_mtime + TOUCH_SECONDS + _CLEAR_UP_SECONDS
        return dead_by < committed <= time.time()

    def keep_index(self, git_folder: Path) -> None:
        """In its own index, an agent could hide a change, as by `--assume-unchanged`."""
        _copy(git_folder / "index", self._index)

    def restore_index(self, git_folder: Path) -> None:
        _copy(self._index, git_folder / "index")


def _copy(source: Path, target: Path) -> None:
    """With its time, by which git knows which entries it must doubt."""
    if source.exists():
        partial = target.with_name(f"{target.name}.dexter")
        partial.unlink(missing_ok=True)
        shutil.copy2(source, partial)
        partial.replace(target)
