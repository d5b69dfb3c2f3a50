"""The roadmap that a start is about, and the branch on which it is ticked."""

import os
from pathlib import Path

from msgspec import Struct

from dexter.autonomy import records
from dexter.autonomy.checkout import Status
from dexter.autonomy.keepalive import marks
from dexter.autonomy.keepalive.events import LOOP, Event
from dexter.autonomy.keepalive.roadmap import MAX_BYTES, NAME, Roadmap, is_roadmap
from dexter.autonomy.loop_context import LoopContext
from dexter.autonomy.records import Record
from dexter.autonomy.recovery_note import OURS, RecoveryNote
from dexter.autonomy.repository import Repository
from dexter.system import trees
from dexter.system.errors import DexterError, InputError
from dexter.system.files import read_user_bytes
from dexter.system.git_command import Git
from dexter.system.text import listed
from dexter.system.tree_merge import MergeConflict, merge_trees

LASTING = f"{OURS}keepalive"
ITEM_BRANCHES = f"{OURS}item-"
WORK_BRANCHES = f"{OURS}work-"


class Found(Struct, frozen=True, kw_only=True):
    branch: str
    tip: str
    users: str
    """The user's branch, which is the same unless the run is in a worktree."""
    path: str
    """The roadmap's, from the top of the checkout."""
    roadmap: Roadmap

    @property
    def folder(self) -> str:
        return self.path[: self.path.rfind("/") + 1]

    @property
    def apart(self) -> bool:
        return self.branch != self.users


async def find(context: LoopContext, worktree: bool) -> Found:
    """It changes nothing. Raises `InputError`."""
    git, status = context.checkout.git, await context.checkout.status()
    if not status.head:
        raise InputError(
            f"{context.checkout.top} has no commit yet; commit {NAME} and the project."
        )
    lasting, users = await git.commit_of(f"refs/heads/{LASTING}"), status.branch
    if worktree and lasting:
        if users == LASTING:
            raise InputError(
                f"{LASTING} is checked out here; switch back, or leave out --worktree."
            )
        users = await _followed_by(git, lasting) or users
    if not users or users.startswith((ITEM_BRANCHES, WORK_BRANCHES)):
        where = f"on {users}, which holds an item's attempts" if users else "on no branch"
        raise InputError(f"The checkout is {where}; switch to the branch that is to get the work.")
    theirs = await trusted_tip(context.repository, git, users)
    assert theirs
    if worktree:
        return await _on_the_lasting_branch(context, status, users, theirs)
    found = await _on_the_users_branch(context, status, users, theirs)
    if lasting and not await git.succeeds("merge-base", "--is-ancestor", lasting, theirs):
        context.voice.tell(f"{LASTING} has work that {users} lacks, which may now be done twice.")
    return found


async def _followed_by(git: Git, lasting: str) -> str | None:
    """The user's branch that its last record names, if that still exists."""
    last: list[Record[Event]] = await records.read(git, LOOP, Event, "-1", lasting)
    main = last[0].event.main if last else None
    return main if main and await git.commit_of(f"refs/heads/{main}") else None


async def _on_the_lasting_branch(
    context: LoopContext, status: Status, users: str, theirs: str
) -> Found:
    git = context.checkout.git
    tip = await trusted_tip(context.repository, git, LASTING) or theirs
    tree = await merged(git, tip, theirs, users) or tip
    path = await committed(git, tree, context.folder, users)
    if users != status.branch:
        context.voice.tell(f"{LASTING} follows {users}; promote and delete it to follow another.")
    elif path in status.changed:
        context.voice.tell(f"Your uncommitted edits to {path} are not seen; commit them.")
    roadmap = await read(git, tree, path)
    return Found(branch=LASTING, tip=tip, users=users, path=path, roadmap=roadmap)


async def _on_the_users_branch(context: LoopContext, status: Status, users: str, tip: str) -> Found:
    git, top = context.checkout.git, context.checkout.top
    if await RecoveryNote(
        context.repository, users
    ).left_behind():  # its working files are not trusted
        path = await committed(git, tip, context.folder, users)
        roadmap = await read(git, tip, path)
    else:
        file = _in_the_checkout(context.cwd, top)
        if (path := str(file.relative_to(top))) in status.ignored:
            raise InputError(f"Git ignores {path}, in which ticks are committed; `git add -f` it.")
        roadmap = Roadmap(read_user_bytes(file, MAX_BYTES), path)
    return Found(branch=users, tip=tip, users=users, path=path, roadmap=roadmap)


async def trusted_tip(repository: Repository, git: Git, branch: str) -> str | None:
    """Without the step that a killed run has left on it."""
    left = await RecoveryNote(repository, branch).trusted()
    return left or await git.commit_of(f"refs/heads/{branch}")


async def merged(git: Git, ours: str, theirs: str, users: str) -> str | None:
    """The tree of the lasting branch with the user's merged in, or None if it has all of that."""
    common = await git.attempt("merge-base", ours, theirs)
    if (base := common.output.decode().strip() or await trees.empty(git)) == theirs:
        return None
    try:
        return await merge_trees(git, base, ours, theirs, marks.blended)
    except MergeConflict as clash:
        raise DexterError(
            f"{users} and {LASTING} conflict in {listed(clash.paths)}; merge them with "
            f"`dexter timeline promote {LASTING}`."
        ) from None


async def read(git: Git, tree: str, path: str) -> Roadmap:
    found = await git.attempt("cat-file", "blob", f"{tree}:{path}")
    if found.code:
        raise InputError(f"{path} is no longer committed; restore it.")
    return Roadmap(found.output, path)


async def mode_of(git: Git, tree: str, path: str) -> str:
    return (await git.text("ls-tree", tree, "--", f":(literal){path}")).partition(" ")[0]


async def committed(git: Git, tree: str, folder: str, users: str) -> str:
    for place in dict.fromkeys((folder, "")):
        listing = await git.attempt("ls-tree", "-z", f"{tree}:{place}")
        for entry in os.fsdecode(listing.output).split("\0"):
            if entry.startswith("100") and is_roadmap(name := entry.partition("\t")[2]):
                return place + name
    raise InputError(f"No {NAME} is committed on {users}; write one, and commit it.")


def _in_the_checkout(cwd: Path, top: Path) -> Path:
    for file in (file for folder in (cwd, top) for file in sorted(folder.iterdir())):
        if is_roadmap(file.name):
            if file.is_symlink():
                raise InputError(f"{file} is a link; put the file itself there.")
            return file
    raise InputError(f"There is no {NAME} here; write one, with lines such as `- [ ] Add a flag`.")
