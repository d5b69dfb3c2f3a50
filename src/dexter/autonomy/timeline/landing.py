"""Moving the main line forward, wherever it is checked out."""

from msgspec import Struct

from dexter.autonomy.checkout import Checkout, covered
from dexter.autonomy.timeline import moving
from dexter.autonomy.timeline.branches import HEADS, Branches
from dexter.system import trees
from dexter.system.errors import DexterError, InputError
from dexter.system.text import listed

FETCH = (
    *("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"),
    *("--no-prune", "--no-auto-gc"),
)
_FORWARD = (
    *("merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore"),
    "--no-verify-signatures",
)


class Line(Struct, frozen=True):
    name: str
    tip: str | None
    """When the promotion began. None if it had no commit here."""


async def require_ready(here: Checkout, line: Line, result: str) -> Checkout | None:
    """Raises unless the line could move to that tree or commit now. Gives its checkout."""
    repository = here.repository
    branches = await Branches.of(repository)
    if branches.tips.get(line.name) != line.tip:
        raise DexterError(f"{line.name} got another commit meanwhile, so promote again")
    if not (place := branches.places.get(line.name)):
        return None
    if not (place / ".git").exists():
        raise InputError(f"{line.name} was checked out in {place}; run `git worktree prune`.")
    checkout, git = Checkout(repository, place, here.tell), here.git
    checkout.require_no_operation()
    changing = await trees.differences(git, line.tip or await trees.empty(git), result)
    folders = {f"{path}/" for path in changing}
    dirty = (await checkout.status()).changed
    if hit := [path for path in dirty if path in changing or covered(path, folders)]:
        raise InputError(
            f"The merge changes {listed(hit)}, where {place} has uncommitted changes; commit or "
            "stash them."
        )
    await moving.require_room(checkout, line.tip, result)
    return checkout


async def land(here: Checkout, line: Line, commit: str) -> None:
    """Uncommitted changes to other files stay as they are."""
    checkout = await require_ready(here, line, commit)
    await (checkout or here).unlock(line.name)
    if checkout:
        await moving.to_the_end(checkout.git, *_FORWARD, commit)
        await moving.follow_submodules(checkout)
    else:  # unlike update-ref, this refuses a branch that is being rebased
        await moving.to_the_end(here.git, *FETCH, ".", f"{commit}:{HEADS}{line.name}")
