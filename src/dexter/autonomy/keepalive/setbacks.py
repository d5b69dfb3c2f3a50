"""An item's failed attempts, which are commits on a branch of its own."""

import hashlib
import os
import re
from collections.abc import Iterable

from msgspec import Struct

from dexter.autonomy import records
from dexter.autonomy.checkout import Checkout
from dexter.autonomy.keepalive.events import LOOP, Event, Failed
from dexter.autonomy.keepalive.finding import ITEM_BRANCHES
from dexter.autonomy.keepalive.roadmap import Item
from dexter.autonomy.keepalive.run import Run
from dexter.autonomy.records import Record
from dexter.system import trees

_SLUG_CHARS = 30


class Setback(Struct, frozen=True):
    commit: str
    """The branch's tip."""
    event: Failed


def slug_of(item: Item, folder: str) -> str:
    """A plain id stands alone. Anything else could be another item's too, so a hash follows."""
    name = (item.id or item.title).lower()
    slug = "-".join(re.findall("[a-z0-9]+", name))[:_SLUG_CHARS].rstrip("-")
    if item.id and slug == name and not folder:
        return slug
    return f"{slug}-{hashlib.sha256(os.fsencode(folder + item.key)).hexdigest()[:6]}".lstrip("-")


def branch_of(run: Run, item: Item) -> str:
    return ITEM_BRANCHES + slug_of(item, run.found.folder)


async def latest(run: Run, item: Item) -> Setback | None:
    """Of this round. Once the user lifts a BLOCKED, the item starts afresh."""
    if not (tip := await run.git.commit_of(f"refs/heads/{branch_of(run, item)}")):
        return None
    found: list[Record[Event]] = await records.read(run.git, LOOP, Event, "-1", tip)
    if not found or not isinstance(event := found[0].event, Failed):
        return None
    ours = (found[0].run, event.item, event.round)
    current = (run.memory.run, item.key, run.history.rounds[item.key])
    return Setback(tip, event) if ours == current else None


async def keep(run: Run, item: Item, event: Failed, tree: str) -> Setback:
    """What the branch held before stays in its history."""
    run.context.repository.require_room()  # a full disk fails workers and checks, through no fault
    ref = f"refs/heads/{(branch := branch_of(run, item))}"
    if before := await run.git.commit_of(ref):
        await run.workspace.checkout.require_free(branch)
    message = records.message(f"dex: {item.name} failed", LOOP, run.memory.run, run.placed(event))
    held = before and await run.git.succeeds("merge-base", "--is-ancestor", event.base, before)
    commit = await trees.commit(run.git, tree, message, before, None if held else event.base)
    await run.workspace.checkout.unlock(branch)
    await run.git.run("update-ref", "-m", "dexter", ref, commit, before or "")
    return Setback(commit, event)


async def put_away(checkout: Checkout, folder: str, done: Iterable[Item]) -> None:
    """The branches of these items become saved refs, unless the user has checked them out."""
    git, names = checkout.git, {ITEM_BRANCHES + slug_of(item, folder) for item in done}
    columns = "--format=%(refname:lstrip=2) %(objectname) %(if)%(worktreepath)%(then)used%(end)"
    listing = await git.text("for-each-ref", columns, f"refs/heads/{ITEM_BRANCHES}*")
    for line in listing.split("\n"):
        match line.split():
            case [branch, tip] if branch in names:
                await checkout.keep(tip)
                await checkout.unlock(branch)
                await git.run("update-ref", "-d", f"refs/heads/{branch}", tip)
            case _:
                pass
