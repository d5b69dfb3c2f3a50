"""Working files and HEAD: seeing what is there, and changing it without losing any of it."""

import os
import shutil
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from msgspec import Struct

from dexter.autonomy import trees
from dexter.autonomy.repository import Repository, clear_locks
from dexter.system import git
from dexter.system.clock import file_stamp, iso_now
from dexter.system.errors import InputError
from dexter.system.git_command import Git, join_names

SAVED = "refs/dexter/saved/"
_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignore-submodules=none"),
)
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}
_OPERATIONS = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
# Git may refresh the index, or every later status would read the same files again.
_VARIABLES = {"GIT_OPTIONAL_LOCKS": "1", "GIT_NO_REPLACE_OBJECTS": "1"}


class Status(Struct, frozen=True):
    head: str | None
    branch: str | None
    changed: list[str]
    """Against HEAD or the index. The name of a repository inside ours ends in a slash."""
    submodules: list[str]
    """Those with uncommitted changes of their own."""
    unstaged: list[str] = []
    """Of the changed, those that differ from the index."""


class Snapshot(Struct, frozen=True):
    status: Status
    tree: str


class Checkout:
    def __init__(self, repository: Repository, top: Path, tell: Callable[[str], None]) -> None:
        folders = git.folders(top)
        assert folders
        self.repository, self.top, self.tell, self.git_folder = repository, top, tell, folders[0]
        (scratch := repository.state / "scratch").mkdir(0o700, parents=True, exist_ok=True)
        places = {"GIT_DIR": str(self.git_folder), "GIT_WORK_TREE": str(top)}
        self.git = Git(top, variables=_VARIABLES | places, scratch=scratch)
        self.ignored: set[str] = set()
        """What git ignored before agents came. It stays out of commits if the rules change."""
        self._saved: dict[str, str] = {}

    async def status(self) -> Status:
        headers, changed, submodules, unstaged = {}, [], [], []
        for line in await self.git.names(*_STATUS):
            if line.startswith("#"):
                _, name, headers[name] = line.split(" ", 2)
                continue
            *fields, path = line.split(" ", _FIELDS_BEFORE_PATH[line[0]])
            if line[0] == "?" and self._was_ignored(path):
                continue
            changed.append(path)
            if line[0] != "1" or fields[1][1] != ".":
                unstaged.append(path)
            if line[0] != "?" and fields[2][0] == "S" and fields[2][2:] != "..":
                submodules.append(path)
        head, branch = headers["branch.oid"], headers["branch.head"]
        return Status(
            None if head == "(initial)" else head,
            None if branch == "(detached)" else branch,
            changed,
            submodules,
            unstaged,
        )

    async def ignored_now(self) -> set[str]:
        """The name of a folder ends in a slash."""
        words = ("--porcelain", "-z", "--no-renames", "--ignored=matching", "-unormal")
        entries = await self.git.names("status", *words, "--ignore-submodules=all")
        return {entry[3:] for entry in entries if entry.startswith("!!")}

    async def require_free(self, branch: str) -> None:
        listing = await self.git.text("worktree", "list", "--porcelain")
        for entry in listing.split("\n\n"):
            place, *facts = entry.split("\n")
            if f"branch refs/heads/{branch}" in facts:
                where = place.removeprefix("worktree ")
                raise InputError(f"{branch} is checked out in {where}; go on there.")

    def require_no_operation(self) -> None:
        if any((self.git_folder / name).exists() for name in _OPERATIONS):
            raise InputError(f"A merge or rebase is under way in {self.top}; finish or abort it.")

    async def unlock(self, branch: str) -> None:
        shared = self.repository.shared
        refs = (shared / "refs" / "heads" / branch, shared / "packed-refs")
        locked = (self.git_folder / "index", self.git_folder / "HEAD", *refs)
        await clear_locks(self.top, [Path(f"{path}.lock") for path in locked], self.tell)

    async def snapshot(self, also: Iterable[str] = (), indexed: str | None = None) -> Snapshot:
        """Put every change in the index. `also` are files to take even if git ignores them, and
        `indexed` is the index's tree, if that is known."""
        status = await self.status()
        while nested := [path for path in status.changed if path.endswith("/")]:
            for path in nested:
                self._disown(path)
            status = await self.status()
        there = (path for path in also if (self.top / path).is_file() and self._direct(path))
        paths = sorted({*status.unstaged, *there}, key=self._holds)
        if indexed and not paths:
            return Snapshot(status, indexed)
        gone = [path for path in paths if not self._holds(path)]
        if gone:
            await self.git.run(
                "update-index", "--force-remove", "-z", "--stdin", given=join_names(gone)
            )
        if present := paths[len(gone) :]:
            words = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            await self.git.run(*words, given=join_names(present))
        return Snapshot(status, await self.git.text("write-tree"))

    async def save(self, tree: str, parents: Iterable[str | None], what: str) -> None:
        """Under a ref. A check leaves the same files each time, so those share one."""
        ref, message = self._saved.get(what), f"Set aside: {what}\n".encode()
        commit = await trees.commit(self.git, tree, message, *parents, ref)
        self._saved[what] = ref or f"{SAVED}{file_stamp(iso_now())}-{commit[:4]}"
        await self.git.run("update-ref", self._saved[what], commit)
        if not ref:
            self.tell(f"Saved {what} in {self._saved[what]}.")

    async def move(self, seen: Snapshot, branch: str, commit: str, tree: str) -> None:
        """From the latest snapshot, which the caller has saved if need be. A file that has changed
        since then is an error, and is not overwritten."""
        for path in seen.status.submodules:
            await Git(self.top / path).run("stash", "--include-untracked", "--quiet")
            self.tell(f"Changes inside the submodule {path} are in its own stash.")
        for name in _OPERATIONS:
            if (left := self.git_folder / name).is_dir():
                shutil.rmtree(left)
            else:
                left.unlink(missing_ok=True)
        if (seen.status.branch, seen.status.head) != (branch, commit):
            await self.git.run("update-ref", "-m", "dexter", f"refs/heads/{branch}", commit)
        if seen.status.branch != branch:
            await self.git.run("symbolic-ref", "-m", "dexter", "HEAD", f"refs/heads/{branch}")
        if seen.tree != tree:
            await self.git.run("read-tree", "-m", "-u", "--no-recurse-submodules", seen.tree, tree)
            if (self.top / ".gitmodules").exists():
                await self.git.attempt("submodule", "update", "--no-fetch", "--checkout")

    def _holds(self, path: str) -> bool:
        return os.path.lexists(self.top / path) and self._direct(path)

    def _direct(self, path: str) -> bool:
        """Git refuses a path that leads through a link."""
        return (folder := (self.top / path).parent).resolve() == folder

    def _was_ignored(self, path: str) -> bool:
        return covered(path, self.ignored)

    def _disown(self, nested: str) -> None:
        """A commit would hold only a pointer to it, and none of its files."""
        kept = self.repository.shared / "dexter-nested" / os.urandom(4).hex()
        kept.parent.mkdir(exist_ok=True)
        shutil.move(self.top / nested / ".git", kept)
        self.tell(f"{nested} was a repository of its own; its .git is now {kept}.")


def covered(path: str, entries: Collection[str]) -> bool:
    """Whether it is one of these, or lies in one whose name ends in a slash."""
    folders = (path[: at + 1] for at, char in enumerate(path) if char == "/")
    return path in entries or any(folder in entries for folder in folders)
