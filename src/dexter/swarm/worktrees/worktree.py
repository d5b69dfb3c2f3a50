"""A worktree's life: making it, closing it, and closing those whose owner is gone."""

import asyncio
import os
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dexter.guard.settings import SandboxSettings
from dexter.swarm.worktrees.record import Closed, Record, Slot
from dexter.swarm.worktrees.saving import save, stranded, submodules, untouched
from dexter.swarm.worktrees.source import Source, confined
from dexter.system import git_filters
from dexter.system.deleting import delete_folder
from dexter.system.errors import DexterError, InputError, sentence
from dexter.system.git_command import Git
from dexter.system.locks import holding, wait_for_lock
from dexter.system.paths import PROJECT_DIR, Place

LOCK_SECONDS = 120
OWNER_SECONDS = 5
"""How long an owner that is ending, or a sweep that is passing, is waited for."""


class Worktree:
    """Get one from `open`, and `close` it in a `finally`."""

    def __init__(self, slot: Slot, record: Record, lock: int) -> None:
        self._slot, self._lock, self.record = slot, lock, record
        self.path, self.branch, self.base = slot.folder, record.branch, record.base
        repository = Path(record.repository)
        self.git_folder = repository / "worktrees" / slot.name
        self._repository = _git_in(repository)

    @classmethod
    async def open(
        cls,
        source: Source,
        branch: str,
        *,
        base: str = "HEAD",
        sandbox: SandboxSettings | None = None,
        tell: Callable[[str], None] = lambda note: None,
    ) -> "Worktree":
        """`base` is where the branch starts if it is new. With `sandbox`, every command that
        touches the worktree's files is confined, also in a later sweep. `tell` hears what became
        of an earlier worktree of the branch."""
        git, slot = Git(source.checkout), Slot.of(source.repository, branch)
        notes = (await recover(source.repository, branch)).notes if slot.lock.exists() else ()
        tip = await git.commit_of(f"refs/heads/{branch}")
        if not (start := tip or await git.commit_of(base)):
            raise InputError(f"{base} names no commit in {source.checkout}; name one that does.")
        if (lock := await wait_for_lock(slot.lock, OWNER_SECONDS)) is None:
            raise DexterError(f"Another Dexter is working on {branch}; wait for it, or end it.")
        if slot.record.exists():
            os.close(lock)
            held = f"{slot.folder} holds work on {branch}; save it and delete it."
            raise DexterError(" ".join([*map(sentence, notes), held]))
        for note in notes:
            tell(note)
        record = Record(
            repository=str(source.repository),
            branch=branch,
            base=start,
            new_branch=not tip,
            sandbox=sandbox,
        )
        worktree = cls(slot, record, lock)
        try:
            await worktree._make(git)
        except BaseException:
            await worktree.close()
            raise
        return worktree

    def git(self) -> AbstractAsyncContextManager[Git]:
        """For an `async with` block: git in the worktree, confined if the worktree is."""
        places = {"GIT_DIR": str(self.git_folder), "GIT_WORK_TREE": str(self.path)}
        runner = Git(self.path, variables=places, scratch=self.git_folder)
        return confined(runner, self.record.sandbox)

    async def empty_submodules(self) -> list[str]:
        if not (self.path / ".gitmodules").exists():
            return []
        async with self.git() as git:
            return [
                name
                for name in await submodules(git)
                if not any(self.path.joinpath(name).glob("*"))
            ]

    def note(self, **changes: Any) -> None:
        self.record = replace(self.record, **changes)
        self._slot.write(self.record)

    async def close(self, message: str = "Save unfinished work") -> Closed:
        """Commit all work to the branch and remove the worktree. If that fails it stays, for the
        next sweep to try again, and a note says so."""
        try:
            return await self._close(message)
        except (DexterError, OSError) as error:
            return Closed(self.branch, (f"The worktree {self.path} could not be closed: {error}",))
        finally:
            _release(self._slot, self._lock)

    async def _make(self, git: Git) -> None:
        self.note()
        start = ("-b", self.branch) if self.record.new_branch else ()
        target = self.base if self.record.new_branch else self.branch
        async with _in_turn():
            await _delete(self.git_folder)  # or git would choose another name for it
            await git.run("worktree", "add", "--no-checkout", *start, "--", str(self.path), target)
        async with self.git() as inside:
            # The sandbox keeps this folder read-only, and outside it no filter may run.
            plain = replace(inside, confine=None)
            if own := await plain.run("ls-tree", "-rz", "--name-only", "HEAD", PROJECT_DIR):
                plain = git_filters.without(plain, await git_filters.filters(plain))
                await plain.run("read-tree", "HEAD")
                await plain.run("checkout-index", "-u", "-f", "-z", "--stdin", given=own)
            await inside.run("read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD")
        self.note(state="working")

    async def _close(self, message: str) -> Closed:
        notes: tuple[str, ...] = ()
        if self.record.state == "working" and self.path.is_dir():
            self._break_locks()
            async with self.git() as git:
                changed = not await untouched(git, self.record)
                notes = await save(git, self.record, message) if changed else ()
                kept = await stranded(git, self.record, new_files=changed)
            self.note(state="kept" if kept else "disposable")
        if self.record.state == "kept" and self.path.is_dir():
            why = "it has work in a submodule or a nested repository, which its branch cannot hold"
            told = f"The worktree {self.path} is kept, since {why}; delete it once you have that."
            return Closed(self.branch, (*notes, told))
        await _delete(self.path)
        branch = await self._unregister() if self._repository.cwd.is_dir() else None
        self._slot.record.unlink(missing_ok=True)
        return Closed(branch, notes)

    async def _unregister(self) -> str | None:
        git, ref = self._repository, f"refs/heads/{self.branch}"
        tip = await git.commit_of(ref)
        async with _in_turn():
            await _delete(self.git_folder)
            if tip == self.base and self.record.new_branch:
                await git.run("update-ref", "-d", ref, self.base)
                return None
        return tip and self.branch

    def _break_locks(self) -> None:
        """Those of a git that was killed. Nothing else works here or on this branch."""
        ref = self._repository.cwd / "refs" / "heads" / f"{self.branch}.lock"
        for lock in (*self.git_folder.glob("*.lock"), ref):
            with suppress(FileNotFoundError, NotADirectoryError):
                lock.unlink()


async def recover(repository: Path, branch: str) -> Closed:
    """Close the branch's worktree, if it has one that its owner has left."""
    slot = Slot.of(repository, branch)
    if slot.lock.exists() and (closed := await _close_abandoned(slot, OWNER_SECONDS)):
        return closed
    return Closed(await _git_in(repository).commit_of(f"refs/heads/{branch}") and branch)


async def sweep() -> list[str]:
    """Close every worktree whose owner is gone. Gives sentences for the user."""
    told: list[str] = []
    for slot in Slot.all():
        try:
            closed = await _close_abandoned(slot, 0)
        except InputError as error:
            told.append(str(error))
            continue
        if closed and closed.branch and not closed.notes:
            told.append(f"The work of an interrupted run is saved on the branch {closed.branch}.")
        told += closed.notes if closed else ()
    return told


async def _close_abandoned(slot: Slot, seconds: float) -> Closed | None:
    if (lock := await wait_for_lock(slot.lock, seconds)) is None:
        return None
    record = None
    try:
        record = slot.read()
    finally:
        if not record:
            _release(slot, lock)
    return await Worktree(slot, record, lock).close() if record else None


def _release(slot: Slot, lock: int) -> None:
    if not slot.record.exists():
        slot.lock.unlink(missing_ok=True)
    os.close(lock)


def _git_in(repository: Path) -> Git:
    return Git(repository, variables={"GIT_DIR": str(repository)})


def _in_turn() -> AbstractAsyncContextManager[None]:
    """Git stops at another worktree that is half made or half removed."""
    path = Place.LOCKS.path / "worktrees"
    busy = DexterError(f"Another Dexter has held {path} for {LOCK_SECONDS} s; end or resume it.")
    return holding(path, LOCK_SECONDS, busy)


async def _delete(folder: Path) -> None:
    if folder.is_dir():
        await asyncio.to_thread(delete_folder, folder)
