"""Working files and HEAD: seeing what is there, and changing it without losing any of it."""

import os
import shutil
import time
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from msgspec import Struct

from dexter.autonomy import submodules
from dexter.autonomy.repository import Repository, clear_locks
from dexter.guard.settings import SandboxSettings
from dexter.swarm.worktrees.confinement import Confinement
from dexter.system import git, trees
from dexter.system.aside import direct, obstacles, put_aside
from dexter.system.clock import file_stamp, iso_now
from dexter.system.errors import DexterError, InputError
from dexter.system.git_command import Git, join_names
from dexter.system.paths import PROJECT_DIR
from dexter.system.text import listed

SAVED = "refs/dexter/saved/"
_LEFTOVERS = "what a check left"
_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignored=matching"),
)
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}
_OPERATIONS = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
# Git may refresh the index, or every later status would read the same files again.
_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_GRAFT_FILE": f"{os.devnull}/none",
}
_OPTIONS = ("core.safecrlf=false",)


class Status(Struct, frozen=True):
    head: str | None
    branch: str | None
    changed: list[str]
    """Against HEAD or the index. The name of a repository inside ours ends in a slash."""
    submodules: list[str]
    """Those with uncommitted changes of their own."""
    unstaged: list[str] = []
    """Of the changed, those that differ from the index."""
    moved: list[str] = []
    """The submodules that are at another commit than the index names."""
    ignored: frozenset[str] = frozenset()
    """As `ignored_now` has them."""


class Snapshot(Struct, frozen=True):
    status: Status
    tree: str


class Checkout:
    def __init__(
        self,
        repository: Repository,
        top: Path,
        tell: Callable[[str], None],
        sandbox: SandboxSettings | None = None,
    ) -> None:
        """With `sandbox`, git is confined wherever it could run what an agent wrote."""
        folders = git.folders(top)
        assert folders
        self.repository, self.top, self.tell, self.git_folder = repository, top, tell, folders[0]
        repository.scratch.mkdir(0o700, parents=True, exist_ok=True)
        variables = _VARIABLES | {"GIT_DIR": str(self.git_folder), "GIT_WORK_TREE": str(top)}
        self.git = Git(top, variables=variables, options=_OPTIONS, scratch=repository.scratch)
        self.confinement = Confinement(self.git, self.git_folder, sandbox)
        self._submodules = submodules.Submodules(
            self.git, self.confinement, repository.shared, tell
        )
        self.ignored: set[str] = set()
        """What git ignored before agents came. It stays out of commits if the rules change."""
        self.disposable = False
        """Nothing but a trial runs in it, so nothing is saved."""
        self._saved: dict[str, str] = {}
        self._edited_in_checks: set[str] = set()
        self._opened = time.time()

    async def status(self) -> Status:
        filled = await self._submodules.filled()
        entered = any(filled.values())
        async with self.confinement.for_files(submodules=entered) as git:
            lines = await git.names(
                *_STATUS, f"--ignore-submodules={'none' if entered else 'dirty'}"
            )
        dirty = [path for path, is_repository in filled.items() if not is_repository]
        headers, changed, unstaged, moved = {}, list(dirty), [], []
        ignored = frozenset(line[2:] for line in lines if line[0] == "!")
        for line in (line for line in lines if line[0] != "!"):
            if line.startswith("#"):
                _, name, headers[name] = line.split(" ", 2)
                continue
            *fields, path = line.split(" ", _FIELDS_BEFORE_PATH[line[0]])
            if line[0] == "?" and covered(path, self.ignored):
                continue
            changed.append(path)
            if line[0] != "1" or fields[1][1] != ".":
                unstaged.append(path)
            if line[0] != "?" and fields[2][0] == "S":
                moved += [path] * (fields[2][1] == "C")
                dirty += [path] * (fields[2][2:] != "..")
        head, branch = headers["branch.oid"], headers["branch.head"]
        return Status(
            None if head == "(initial)" else head,
            None if branch == "(detached)" else branch,
            list(dict.fromkeys(changed)),
            dirty,
            unstaged,
            moved,
            ignored,
        )

    def forget_submodules(self) -> None:
        """After the index was replaced."""
        self._submodules.forget()

    async def ignored_now(self) -> set[str]:
        """The name of a folder ends in a slash."""
        words = ("--porcelain", "-z", "--no-renames", "--ignored=matching", "-unormal")
        async with self.confinement.for_files() as git:
            entries = await git.names("status", *words, "--ignore-submodules=all")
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
            for path in nested:  # a commit would hold only a pointer to it, and none of its files
                self.put_aside([f"{path}.git"], "made a repository inside this one")
            status = await self.status()
        paths = {*status.unstaged, *filter(self._is_new_file, also)}
        if indexed and not paths:
            return Snapshot(status, indexed)
        unreadable = (path for path in paths if self._holds(path) and _unreadable(self.top / path))
        self.put_aside(sorted(unreadable), "cannot be read")
        present = sorted(filter(self._holds, paths))
        async with self.confinement.for_files() as git:
            if gone := sorted(paths.difference(present)):
                words = ("update-index", "--force-remove", "-z", "--stdin")
                await git.run(*words, given=join_names(gone))
                self._submodules.forget_if_among(gone)
            if present:
                await self._add(git, present)
            return Snapshot(status, await git.text("write-tree"))

    def put_aside(self, paths: Collection[str], why: str) -> None:
        if paths:
            kept = put_aside(self.top, paths, self.repository.shared)
            self.tell(f"Moved {listed(paths)}, which {why}, to {kept}.")

    async def save(self, tree: str, parents: Iterable[str | None], what: str) -> None:
        """Under a ref, which is announced once and shared by all saves of the same `what`."""
        first = what not in self._saved
        ref = await self._keep_tree(tree, parents, what)
        if first:
            self.tell(f"Saved {what} in {ref}.")

    async def save_leftovers(
        self, tree: str, parents: Iterable[str | None], made: list[str], edited: list[str]
    ) -> None:
        """Checks leave files each time, under any names, so all share a ref and a line. Only a
        further tracked file gets another line, since the edit may be the user's."""
        first = _LEFTOVERS not in self._saved
        ref = await self._keep_tree(tree, parents, _LEFTOVERS)
        unnamed = [path for path in edited if path not in self._edited_in_checks]
        self._edited_in_checks.update(unnamed)
        if first:
            names = listed(sorted([*made, *edited]))
            self.tell(f"Saved what a check left ({names}) in {ref}, where later leftovers go too.")
        elif unnamed:
            self.tell(f"Saved the changes made to {listed(unnamed)} during a check in {ref}.")

    async def keep(self, commit: str, ref: str | None = None) -> str:
        """Under that ref, or else a new one. Gives its name."""
        ref = ref or f"{SAVED}{file_stamp(iso_now())}-{commit[:4]}"
        await self.git.run("update-ref", ref, commit)
        return ref

    async def _keep_tree(self, tree: str, parents: Iterable[str | None], what: str) -> str:
        ref, message = self._saved.get(what), f"Set aside: {what}\n".encode()
        commit = await trees.commit(self.git, tree, message, *parents, ref)
        self._saved[what] = await self.keep(commit, ref)
        return self._saved[what]

    async def move(self, seen: Snapshot, branch: str, commit: str, tree: str) -> None:
        """From the latest snapshot, which the caller has saved if need be. A file or a branch that
        has changed since then is an error, and is not overwritten."""
        for path in seen.status.submodules:
            await self._submodules.clean(path)
        for name in _OPERATIONS:
            if (left := self.git_folder / name).is_dir() and not left.is_symlink():
                shutil.rmtree(left)
            else:
                left.unlink(missing_ok=True)
        if (seen.status.branch, seen.status.head) != (branch, commit):
            old = [seen.status.head or ""] if seen.status.branch == branch else []
            await self.git.run("update-ref", "-m", "dexter", f"refs/heads/{branch}", commit, *old)
        if seen.status.branch != branch:
            await self.git.run("symbolic-ref", "-m", "dexter", "HEAD", f"refs/heads/{branch}")
        if seen.tree != tree:
            await self._write_files(seen.tree, tree)

    async def _write_files(self, present: str, tree: str) -> None:
        wanted = await trees.differences(self.git, tree, present)
        files = {path: entry for path, entry in wanted.items() if not trees.absent(entry)}
        if in_the_way := {name for path in files for name in obstacles(self.top, path)}:
            await self._spare_ignored(in_the_way)
        words = ("read-tree", "-m", "-u", "--no-recurse-submodules")
        ours = {path: entry for path, entry in wanted.items() if PROJECT_DIR in path.split("/")}
        if ours and await self.confinement.filters():
            before, present = present, await trees.edited(self.git, present, ours)
            await (await self.confinement.unfiltered()).run(*words, before, present)
        async with self.confinement.for_files() as git:
            await git.run(*words, present, tree)
        self._submodules.forget_if_among(wanted)
        for path, entry in wanted.items():
            if entry.startswith(submodules.MODE):
                self._submodules.forget()
                ref = f"{SAVED}{file_stamp(iso_now())}"
                await self._submodules.check_out(path, entry.split()[1], ref)

    async def _spare_ignored(self, names: set[str]) -> None:
        """Git would overwrite them without a word."""
        tracked = set(await self.git.names("ls-files", "-z"))
        if not (names := names - tracked):
            return
        ignored, folders = self.ignored | await self.ignored_now(), {f"{name}/" for name in names}
        doomed = {entry.rstrip("/") for entry in ignored if covered(entry, folders)}
        doomed |= {name for name in names if covered(name, ignored)}
        folders = {f"{name}/" for name in doomed}
        outermost = (name for name in doomed if self._holds(name) and not covered(name, folders))
        self.put_aside(sorted(outermost), "git ignores and would have overwritten")

    async def _add(self, git: Git, paths: list[str]) -> None:
        words = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        ran = await git.attempt(*words, given=join_names(paths))
        if ran.code:
            raise DexterError(f"`git update-index` failed in {self.top} ({ran.cause}).")
        if ran.complaints:
            refused = set(paths).difference(await self.git.names("ls-files", "-z"))
            files = (path for path in refused if not (self.top / path).is_dir())
            self.put_aside(sorted(files), "has a name that git refuses")

    def _holds(self, path: str) -> bool:
        return os.path.lexists(self.top / path) and direct(self.top, path)

    def _is_new_file(self, path: str) -> bool:
        """An ignored file of the user's is not, whoever names it."""
        if not (self._holds(path) and (file := self.top / path).is_file()):
            return False
        return not covered(path, self.ignored) or file.stat().st_ctime > self._opened


def _unreadable(path: Path) -> bool:
    return not path.is_symlink() and not os.access(path, os.R_OK)


def covered(path: str, entries: Collection[str]) -> bool:
    """Whether it is one of these, or lies in one whose name ends in a slash."""
    folders = (path[: at + 1] for at, char in enumerate(path) if char == "/")
    return path in entries or any(folder in entries for folder in folders)
