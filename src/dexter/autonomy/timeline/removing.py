"""Removing one of Dexter's branches, once the user has heard what only it holds."""

from msgspec import Struct

from dexter.autonomy.checkout import Checkout
from dexter.autonomy.repository import Repository
from dexter.autonomy.timeline import graph, jumping, moving, steps
from dexter.autonomy.timeline.branches import HEADS, Branches, git_of, is_dexters
from dexter.autonomy.timeline.moving import Tell
from dexter.autonomy.timeline.steps import Step
from dexter.system.errors import InputError
from dexter.system.text import listed


class Loss(Struct, frozen=True):
    branch: str
    steps: tuple[Step, ...]
    """Those on no other branch, tag or remote, the oldest first."""

    @property
    def named(self) -> tuple[Step, ...]:
        """Stages and ordinary commits. The rest is only counted, unless it is all there is."""
        return tuple(step for step in self.steps if step.kind in ("stage", "commit")) or self.steps


class Removed(Struct, frozen=True):
    branch: str
    ref: str
    """Holds what the branch held."""
    now_on: str | None
    """Where the checkout went, if it was on the branch."""


async def loss_of(repository: Repository, given: str) -> Loss:
    """Raises `InputError` unless it is a branch of Dexter's."""
    git, branches = git_of(repository), await Branches.of(repository)
    if not is_dexters(branch := branches.named(given)):
        raise InputError(
            f"{branch} is not one of Dexter's branches (dex/* and selected-*); use git for it."
        )
    if branch not in branches.tips:
        raise InputError(f"Only origin has {branch}, and Dexter never pushes; use git for it.")
    words = ("--format=%(objectname) %(refname)", HEADS, "refs/tags/", "refs/remotes/")
    refs = (line.partition(" ") for line in (await git.text("for-each-ref", *words)).split("\n"))
    others = {f"^{commit}" for commit, _, ref in refs if ref != HEADS + branch}
    only = await steps.read(git, [branches.tips[branch], *others], "--topo-order", "--reverse")
    return Loss(branch, tuple(only))


async def remove(repository: Repository, agreed: Loss, tell: Tell) -> Removed:
    """`agreed` is what the user was shown. If more would be lost by now, nothing is removed."""
    with repository.held(), repository.tidied():
        checkout, branch = Checkout(repository, repository.checkout, tell), agreed.branch
        if not set((await loss_of(repository, branch)).steps) <= set(agreed.steps):
            raise InputError(f"{branch} has changed since you were asked; look at it again.")
        await moving.settle(checkout, branch)
        branches, refuge = await Branches.of(repository), None
        branches.require_not_elsewhere(branch, repository)
        if branches.current == branch:
            refuge = await _leave(checkout, branches, branch)
        await checkout.unlock(branch)
        ref = await checkout.keep(branches.tips[branches.named(branch)])
        await moving.to_the_end(checkout.git, "branch", "--quiet", "-D", "--", branch)
        return Removed(branch, ref, refuge)


async def _leave(checkout: Checkout, branches: Branches, branch: str) -> str:
    """For the main line, else the newest other branch."""
    main = (await graph.read(checkout.repository)).main
    free = (n for n in (main, *branches.tips) if n in branches.tips and n not in branches.places)
    if not (refuge := next(free, None)):
        raise InputError(
            f"{branch} is checked out, and there is no other branch to go to; jump to an earlier "
            "step first."
        )
    try:
        await jumping.switch(checkout, branches, refuge, branches.tips[refuge], None)
    except jumping.Dirty as dirty:
        raise InputError(
            f"{branch} is checked out with uncommitted changes ({listed(dirty.paths)}); first run "
            f"`dexter timeline jump {refuge}`."
        ) from None
    return refuge
