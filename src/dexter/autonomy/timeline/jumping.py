"""Checking out any point of the timeline, with nothing lost."""

import re
import time
from itertools import count
from typing import Literal

from msgspec import Struct

from dexter.autonomy.build.events import LOOP
from dexter.autonomy.checkout import Checkout, Status
from dexter.autonomy.repository import Repository
from dexter.autonomy.timeline import graph, moving, steps
from dexter.autonomy.timeline.branches import ORIGIN, SELECTED, Branches, git_of
from dexter.autonomy.timeline.moving import Tell
from dexter.system import trees
from dexter.system.errors import InputError
from dexter.system.text import listed, one_line

Changes = Literal["save", "discard"]
_CHECKPOINT = re.compile(r"\[?(?:checkpoint:)?([\w -]+):(\d{1,9})\]?")
_SHORT_CHARS = 10


class Dirty(InputError):
    """Ask what is to become of the changes, and jump again."""

    def __init__(self, paths: list[str]) -> None:
        super().__init__(
            f"The checkout has uncommitted changes ({listed(paths)}); add --save to commit them, "
            "or --discard to set them aside."
        )
        self.paths = paths


class Jumped(Struct, frozen=True):
    branch: str
    commit: str
    name: str
    """Of that step."""
    forked: bool
    in_a_build: bool


async def jump(repository: Repository, target: str, changes: Changes | None, tell: Tell) -> Jumped:
    """`target` is a branch, a commit or a checkpoint such as `plan:2`."""
    with repository.held(), repository.tidied():
        checkout = Checkout(repository, repository.checkout, tell)
        before = await Branches.of(repository)
        branch, commit = await _resolve(repository, before, target)
        for name in dict.fromkeys([before.current, branch]):
            await moving.settle(checkout, name)
        if (branches := await Branches.of(repository)).tips != before.tips:
            branch, commit = await _resolve(repository, branches, target)
        if branch and branch == branches.current and not changes:
            tell(f"{branch} is checked out already.")
        else:
            await switch(checkout, branches, branch, commit, changes)
        now = await Branches.of(repository)
        assert now.current and now.head
        (step,) = await steps.read(checkout.git, [now.head], "--no-walk")
        return Jumped(now.current, now.head, step.name, not branch, step.loop == LOOP)


async def switch(
    checkout: Checkout, branches: Branches, branch: str | None, commit: str, changes: Changes | None
) -> None:
    """To the branch, or to a new one at the commit. The caller holds the repository."""
    git = checkout.git
    if branch:
        branches.require_not_elsewhere(branch, checkout.repository)
    checkout.require_no_operation()
    status = await _status(checkout)
    if status.changed and not changes:
        raise Dirty(status.changed)
    await moving.require_room(checkout, status.head, commit)
    await checkout.unlock(status.branch or branch or SELECTED)
    ignored, taken = await checkout.ignored_now(), set(branches.tips)
    if status.changed:
        await (_save if changes == "save" else _discard)(checkout, status)
    if not status.branch and not await git.text("for-each-ref", "--count=1", "--contains=HEAD"):
        await git.run("branch", kept := _unused(taken), "HEAD")
        checkout.tell(f"The commits that were on no branch are now on {kept}.")
        taken.add(kept)
    if branch in branches.tips:
        where = ["--no-guess", "--", branch]
    elif branch:
        where = ["-c", branch, f"refs/remotes/{ORIGIN}{branch}"]
    else:
        where = ["--no-track", "-c", _unused(taken), commit]
    careful = ("--quiet", "--no-overwrite-ignore", "--no-recurse-submodules")
    await moving.to_the_end(git, "switch", *careful, *where)
    await moving.follow_submodules(checkout)
    await moving.keep_ignoring(checkout, ignored)


async def _resolve(
    repository: Repository, branches: Branches, given: str
) -> tuple[str | None, str]:
    """The branch, if it names one or its tip, and the commit."""
    if branch := branches.find(given):
        return branch, branches.every[branch]
    timeline, target = await graph.read(repository), given.strip()
    if found := _CHECKPOINT.fullmatch(target.lower()):
        commit = _at_checkpoint(timeline, f"{re.sub('[ -]', '_', found[1])}:{int(found[2])}")
    else:
        words = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{target}^{{commit}}")
        ran = await git_of(repository).attempt(*words)
        if ran.code or not (commit := ran.output.decode().strip()).isalnum():
            raise InputError(
                f"{one_line(given)!r} is no branch, commit or checkpoint such as plan:2; "
                "`dexter timeline` shows them."
            )
    tips = [each.name for each in timeline.branches if each.commit == commit]
    tips.sort(key=lambda name: name not in branches.tips)
    return branches.current if branches.current in tips else next(iter(tips), None), commit


def _at_checkpoint(timeline: graph.Timeline, checkpoint: str) -> str:
    """The latest below HEAD, else the only one."""
    nodes = {node.commit: node for node in timeline.nodes}
    node = nodes.get(timeline.head or "")
    while node and node.checkpoint != checkpoint:
        node = nodes[node.parents[0]] if node.parents else None
    found = [node] if node else [each for each in nodes.values() if each.checkpoint == checkpoint]
    if not found:
        raise InputError(f"There is no checkpoint {checkpoint}; `dexter timeline` shows them.")
    if len(found) > 1:
        owners = {branch.column: f" on {branch.name}" for branch in timeline.branches}
        each = (f"{n.commit[:_SHORT_CHARS]}{owners.get(n.column, '')}" for n in found)
        raise InputError(f"Several versions have {checkpoint} ({listed(each)}); name a commit.")
    return found[0].commit


async def _status(checkout: Checkout) -> Status:
    """A repository that lies untracked in the checkout is left alone."""
    status = await checkout.status()
    if status.submodules:
        raise InputError(
            f"The submodule {listed(status.submodules)} has uncommitted changes; commit or stash "
            "them there."
        )
    checkout.ignored = {path for path in status.changed if path.endswith("/")}
    return await checkout.status() if checkout.ignored else status


async def _save(checkout: Checkout, status: Status) -> None:
    git, tree = checkout.git, (await checkout.snapshot()).tree
    commit = await trees.commit(git, tree, b"Save changes before a jump\n", status.head)
    await git.run("update-ref", "-m", "dexter", "HEAD", commit, status.head or "")
    checkout.tell(f"Committed your changes to {listed(status.changed)}.")


async def _discard(checkout: Checkout, status: Status) -> None:
    """What was staged may differ from the files, so it is the saved commit's second parent."""
    git, staged = checkout.git, await checkout.git.attempt("write-tree")
    clean = await trees.tree_of(git, status.head) if status.head else await trees.empty(git)
    tree, index = (await checkout.snapshot()).tree, staged.output.decode().strip()
    parents = [status.head]
    if index not in ("", clean, tree):
        parents.append(await trees.commit(git, index, b"Staged before a jump\n", status.head))
    commit = await trees.commit(git, tree, b"Discarded before a jump\n", *parents)
    ref = await checkout.keep(commit)
    checkout.tell(
        f"Set aside your changes to {listed(status.changed)}. To get them back: "
        f"git cherry-pick -n -m1 {ref}"
    )
    await moving.to_the_end(git, "read-tree", "-m", "-u", "--no-recurse-submodules", tree, clean)


def _unused(taken: set[str]) -> str:
    name = SELECTED + time.strftime("%Y%m%d-%H%M%S")
    return next(n for n in (name + f"-{i}" * (i > 1) for i in count(1)) if n not in taken)
