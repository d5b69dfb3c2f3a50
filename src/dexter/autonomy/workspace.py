"""A branch that moves only by the harness's commits, in a checkout that agents may change."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager

from msgspec import Struct

from dexter.autonomy import records
from dexter.autonomy.checkout import Checkout, Snapshot, Status, covered
from dexter.autonomy.copies import ProtectedCopies
from dexter.autonomy.pause import Paused
from dexter.autonomy.recovery_note import OURS, RecoveryNote
from dexter.system import trees
from dexter.system.aside import obstacles
from dexter.system.errors import InputError
from dexter.system.git import current_branch
from dexter.system.text import listed

_PROVISIONAL = b"Work that Dexter is checking\n"


class Work(Struct, frozen=True):
    """What could become the branch's next commit."""

    tree: str
    parent: str
    agent_commits: int = 0
    """How many lie between the branch's last record and `parent`."""
    draft: str | None = None
    """The tree to which the harness added to make this one. Nothing of it is lost."""
    merged: str | None = None
    """A second parent."""


class Workspace:
    def __init__(self, checkout: Checkout, branch: str, tip: str, tree: str) -> None:
        """Get one from `enter`."""
        self.checkout, self.git, self.top = checkout, checkout.git, checkout.top
        self.branch, self.tip, self.tree = branch, tip, tree
        self._recovery_note = RecoveryNote(checkout.repository, branch)
        self._copies = ProtectedCopies(self._recovery_note.copies_folder, self.top)
        self.guarded: Callable[[], Iterable[str]] = tuple
        """Names the protected files that git ignores."""
        self.restored: list[str] = []
        """Those of them that had to be put back. Whoever reports them empties it."""
        self._staged: dict[Work, str] = {}
        """The provisional commits since the recovery note was opened."""
        self._known_trees: set[str] = set()
        """Those that can be made again, and so need no saving."""
        self._draft: str | None = None
        """That of the work that is landing."""
        self._ancestors: set[str] = set()
        """Commits that the tip is known to hold."""
        self._checked_out = tree
        """The tree that we last wrote to the working files."""
        self.checking = False
        """Whether only a check has run since then."""
        self._indexed: str | None = None
        """The tree of the index that the recovery note keeps."""
        self._collected: Snapshot | None = None
        """What an agent left, until anything else could have run."""

    @classmethod
    async def enter(
        cls,
        checkout: Checkout,
        branch: str,
        start: str | None = None,
        may_be_dirty: Callable[[str], bool] = lambda path: False,
    ) -> "Workspace":
        """Check the branch out, or make it at `start`, and undo an interrupted attempt on it.
        What `may_be_dirty` is committed if the branch is checked out, else saved to a ref."""
        git, recovery_note = checkout.git, RecoveryNote(checkout.repository, branch)
        trusted = await recovery_note.left_behind()
        if recovery_note.open and not trusted:
            checkout.tell(
                f"A run on {branch} was killed, and you have committed since, so its unfinished "
                "step stays as you left it."
            )
            recovery_note.close()
        trusted = trusted and await git.commit_of(trusted)
        await checkout.unlock(branch)
        if trusted and current_branch(checkout.top) == branch:
            recovery_note.restore_index(checkout.git_folder)
        checkout.forget_submodules()
        status, existing = await checkout.status(), await git.commit_of(f"refs/heads/{branch}")
        tip = trusted or existing or start
        assert tip
        workspace = cls(checkout, branch, tip, await trees.tree_of(git, tip))
        if not (trusted and status.branch == branch):
            recovery_note.forget_index()
            workspace._copies.drop()
            checkout.require_no_operation()
            if status.head or tip != start:  # else its files are those of the first commit
                require_clean(status, may_be_dirty)
        if trusted or status.branch != branch or not status.head:
            if status.branch != branch:
                await checkout.require_free(branch)
            if not existing:  # or a kill could leave a note for a branch that nobody finds
                await git.run("update-ref", "-m", "dexter", f"refs/heads/{branch}", tip)
            recovery_note.mark(tip)
            await workspace.recover(elsewhere=status.head if status.branch != branch else None)
        elif status.changed:
            await workspace._commit_edits()
        return workspace

    @property
    def unchanged(self) -> Work:
        return Work(self.tree, self.tip)

    def touch(self) -> None:
        """Say that the run is still alive."""
        self._recovery_note.touch()

    async def begin(self) -> None:
        """Before code that is not ours runs. It lasts until `land` or `recover`."""
        await self._open()

    async def _open(self) -> Snapshot | None:
        """Gives the checkout as it was last seen, if only the harness has worked since."""
        collected, self._collected = self._collected, None
        if self._recovery_note.open:
            return collected
        await self.checkout.unlock(self.branch)
        status = await self.checkout.status()
        if status.changed or (status.branch, status.head) != (self.branch, self.tip):
            what = f"{listed(status.changed)} changed" if status.changed else "HEAD moved"
            raise Paused(f"Between two attempts, {what} in {self.top}; commit or undo that")
        self._keep_index(self.tree)
        self._copies.take(self.guarded())
        self._recovery_note.mark(self.tip)
        return Snapshot(status, self.tree)

    async def collect(self, also: Iterable[str] = ()) -> Work | str:
        """What the agent has left, or why that cannot be taken."""
        seen = self._collected = await self._snapshot(also)
        head = seen.status.head
        if seen.status.branch != self.branch or not head:
            return f"It left the branch {self.branch}"
        if entered := dict.fromkeys([*seen.status.submodules, *seen.status.moved]):
            return f"It changed files inside the submodule {listed(entered)}"
        if head == self.tip:
            return Work(seen.tree, head)
        if not await self.git.succeeds("merge-base", "--is-ancestor", self.tip, head):
            return "It rewrote the history of its branch"
        words = ("log", "-z", "--no-show-signature", "--format=%P%n%B", f"{self.tip}..{head}", "--")
        commits = await self.git.names(*words)
        merges = any(" " in commit.partition("\n")[0] for commit in commits)
        if merges or records.imitates("\n".join(commits)) or await self._took_ignored(head):
            return Work(seen.tree, self.tip)  # only its files are taken
        return Work(seen.tree, head, len(commits))

    async def stage(self, work: Work, *, experiment: bool = False) -> frozenset[str] | None:
        """Check the work out as a commit that does not count yet. Gives what git ignores, unless
        that has changed any file. An `experiment` is not worth saving."""
        seen = None if self._recovery_note.open else await self._open()
        if experiment:
            self._known_trees.add(work.tree)
        if work != self.unchanged and work not in self._staged:
            self._staged[work] = await trees.commit(self.git, work.tree, _PROVISIONAL, work.parent)
        if not seen or seen.tree != work.tree:
            seen = await self._snapshot()
        await self._move(seen, self._staged.get(work, self.tip), work.tree)
        untouched = seen.tree == work.tree and not seen.status.submodules
        return seen.status.ignored if untouched else None

    @asynccontextmanager
    async def uncommitted_since(self, commit: str) -> AsyncIterator[None]:
        """For a block after `stage`, in which all later changes look staged."""
        ref = f"refs/heads/{self.branch}"
        head = await self.git.text("rev-parse", ref)
        await self.git.run("update-ref", ref, commit)
        yield
        await self.checkout.unlock(self.branch)
        await self.git.run("update-ref", ref, head)

    async def drop(self, work: Work) -> None:
        """End an attempt whose work the caller has committed elsewhere."""
        if self._recovery_note.open:
            self._known_trees.add(work.tree)
            await self.recover()

    async def files(self) -> str:
        """The tree of the working files."""
        return (await self._snapshot()).tree

    async def land(self, work: Work, message: bytes) -> None:
        """Make it the branch's next commit. All else in the checkout is saved to a ref."""
        seen = await self._open()
        commit = await trees.commit(self.git, work.tree, message, work.parent, work.merged)
        self._recovery_note.mark(commit)
        self._known_trees.add(self.tree)
        self._draft = work.draft
        self._ancestors.update((self.tip, work.parent))
        self.tip, self.tree = commit, work.tree
        # With no file to write, none can be lost, and `begin` will see any later change.
        await self._end(seen if seen and seen.tree == work.tree else await self._snapshot())

    async def recover(self, elsewhere: str | None = None) -> None:
        """End an attempt that was cut short. `elsewhere` is the user's HEAD, if we were away."""
        if elsewhere:
            self._checked_out = await trees.tree_of(self.git, elsewhere)
            self._known_trees.add(self._checked_out)
        if self._recovery_note.open:
            await self._end(await self._snapshot(), elsewhere)

    async def _end(self, seen: Snapshot, elsewhere: str | None = None) -> None:
        await self._move(seen, self.tip, self.tree, elsewhere)
        self._recovery_note.close()
        self._copies.drop()
        self._staged.clear()
        self._known_trees.clear()
        self._draft = None
        self._ancestors.clear()

    async def _snapshot(self, also: Iterable[str] = ()) -> Snapshot:
        self._collected = None
        await self.checkout.unlock(self.branch)
        self._recovery_note.restore_index(self.checkout.git_folder)
        for path in self._copies.altered():
            self.checkout.put_aside(obstacles(self.top, path), "no agent may change")
            self._copies.put_back(path)
            self.restored.append(path)
        seen = await self.checkout.snapshot(also, self._indexed)
        self._keep_index(seen.tree)
        return seen

    def _keep_index(self, tree: str) -> None:
        self._recovery_note.keep_index(self.checkout.git_folder)
        self._indexed = tree

    async def _move(
        self, seen: Snapshot, commit: str, tree: str, elsewhere: str | None = None
    ) -> None:
        heads = [seen.status.head]
        if seen.status.branch != self.branch:
            heads.append(await self.git.commit_of(f"refs/heads/{self.branch}"))
        safe = {commit, self.tip, *self._ancestors, *self._staged.values()}
        if elsewhere and (seen.status.branch or await self._on_a_ref(elsewhere)):
            safe.add(elsewhere)
        lost = [h for h in heads if h and h not in safe and not await self._holds(commit, h)]
        changed = await self._found_only_in(seen.tree, tree)
        if self.checkout.disposable:
            lost, changed = [], []
        if changed and self.checking and not lost:
            await self._save_after_check(seen.tree, heads, changed)
        elif lost or changed:
            whose = "your commits on no branch" if elsewhere in lost else "the agent's own commits"
            what = f"the changes to {listed(changed)}" if changed else whose
            await self.checkout.save(seen.tree, heads, what)
        await self.checkout.move(seen, self.branch, commit, tree)
        if seen.tree != tree:
            self._keep_index(tree)
        self._checked_out, self.checking = tree, False

    async def _found_only_in(self, present: str, wanted: str) -> list[str]:
        """The files whose content would be lost in going from one tree to the other."""
        if present in {self.tree, *self._known_trees}:
            return []
        differing = await trees.differences(self.git, present, wanted)
        paths = [path for path, entry in differing.items() if not trees.absent(entry)]
        others = {self.tree, self._draft or wanted, *({self._checked_out} & self._known_trees)}
        for kept in others - {wanted}:
            differing = await trees.differences(self.git, present, kept) if paths else {}
            paths = [path for path in paths if path in differing]
        return paths

    async def _save_after_check(self, tree: str, heads: list[str | None], paths: list[str]) -> None:
        before = await trees.differences(self.git, self._checked_out, tree)
        if work := [path for path in paths if path not in before]:
            await self.checkout.save(tree, heads, f"the changes to {listed(work)}")
        if left := [path for path in paths if path in before]:
            made = [path for path in left if trees.absent(before[path])]
            edited = [path for path in left if not trees.absent(before[path])]
            await self.checkout.save_leftovers(tree, heads, made, edited)

    async def _took_ignored(self, head: str) -> bool:
        """Whether the agent's commits add a file that git ignored before it came."""
        words = ("log", "-z", "--no-show-signature", "--format=", "--name-only", "--no-renames")
        added = await self.git.names(*words, "--diff-filter=A", f"{self.tip}..{head}", "--")
        return any(covered(path, self.checkout.ignored) for path in added)

    async def _on_a_ref(self, commit: str) -> bool:
        return bool(await self.git.run("for-each-ref", "--count=1", "--contains", commit))

    async def _holds(self, commit: str, ancestor: str) -> bool:
        return await self.git.succeeds("merge-base", "--is-ancestor", ancestor, commit)

    async def _commit_edits(self) -> None:
        seen = await self.checkout.snapshot()
        names = listed(seen.status.changed)
        subject = "Edits made during a pause" if self.branch.startswith(OURS) else f"Edit {names}"
        commit = await trees.commit(self.git, seen.tree, f"{subject}\n".encode(), self.tip)
        await self.checkout.move(seen, self.branch, commit, seen.tree)
        self.tip, self.tree = commit, seen.tree
        self.checkout.tell(f"Committed your edits to {names}.")


def require_clean(status: Status, may_be_dirty: Callable[[str], bool]) -> None:
    if dirty := [path for path in status.changed if not may_be_dirty(path)]:
        raise InputError(
            f"The checkout has uncommitted changes ({listed(dirty)}); commit or stash them, or "
            "use --worktree."
        )
