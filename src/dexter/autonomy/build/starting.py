"""A new build's repository and first record, both of which bad input takes back."""

import os
import re
import shutil
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from dexter.autonomy import records
from dexter.autonomy.build import events, layout
from dexter.autonomy.build.finding import Found
from dexter.autonomy.checking_files import is_test
from dexter.autonomy.checkout import Snapshot
from dexter.autonomy.goal import Goal
from dexter.autonomy.loop_context import LoopContext
from dexter.autonomy.records import Record
from dexter.autonomy.repository import Busy, Repository
from dexter.autonomy.workspace import require_clean
from dexter.guard.places import Places
from dexter.system import trees
from dexter.system.errors import DexterError, InputError
from dexter.system.git_command import Git
from dexter.system.paths import project_root
from dexter.system.text import listed, well_formed

MAX_FIRST_FILES = 200
"""In a repository with no commit, the files that are there make the first."""
_NOT_CODE = re.compile(r"(^|/)(\.[^/]*(/.*)?|licen[cs]e[^/]*|[^/]*\.(md|txt|rst))$", re.IGNORECASE)


@asynccontextmanager
async def repository_at(cwd: Path, tell: Callable[[str], None]) -> AsyncIterator[Repository]:
    """One that is made here is removed again if an error leaves it with nothing in it."""
    was_there = os.path.lexists(project_root(cwd) / ".git")
    repository = await Repository.made_at(cwd, tell)
    try:
        yield repository
    except DexterError as error:
        ours = not was_there and not isinstance(error, Busy)
        if ours and not await Git(repository.checkout).text("for-each-ref"):
            shutil.rmtree(repository.checkout / ".git")
        raise


@asynccontextmanager
async def new_build(
    context: LoopContext, run: str, goal: Goal, worktree: bool
) -> AsyncIterator[Found]:
    """Its first record, on no branch yet. Bad input before a second one undoes the first."""
    git, top, status = context.checkout.git, context.checkout.top, await context.checkout.status()
    own = str(goal.path.relative_to(top)) if goal.path.is_relative_to(top) else None
    layout.require_room(context.cwd)
    if not status.head and worktree:
        raise InputError(f"{top} has no commit to make a worktree from; leave out --worktree.")
    if not status.head:
        _require_fit_for_a_first_commit(status.changed, top)
    elif not worktree:
        context.checkout.require_no_operation()
        require_clean(status, lambda path: path == own)
    seen = None if worktree else await context.checkout.snapshot()
    tree = seen.tree if seen else await trees.tree_of(git, "HEAD")
    names = await git.names("ls-tree", "-r", "-z", "--name-only", tree)
    inside = [name for name in names if name.startswith(context.folder) and name != own]
    event = events.Started(
        goal=goal.digest,
        folder=context.folder,
        main=status.branch and well_formed(status.branch),
        new_project=all(_NOT_CODE.search(name) or is_test(name) for name in inside),
    )
    subject, marker = events.heading(event)
    message = records.message(subject, events.LOOP, run, event, marker)
    entry = {context.folder + layout.GOAL: await trees.file_entry(git, goal.text.encode())}
    commit = await trees.commit(git, await trees.edited(git, tree, entry), message, status.head)
    found = Found(f"dex/{run}", Record(commit, run, event), is_new=True)
    try:
        yield found
    except InputError:
        if await git.commit_of(f"refs/heads/{found.branch}") in (None, commit):
            await _withdraw(context, found, seen)
        raise


async def _withdraw(context: LoopContext, found: Found, before: Snapshot | None) -> None:
    git = await context.checkout.confinement.unfiltered()
    if before and (await context.checkout.status()).branch == found.branch:
        await git.run("read-tree", "-m", "-u", found.started.commit, before.tree)
        if before.status.branch:
            await git.run("symbolic-ref", "HEAD", f"refs/heads/{before.status.branch}")
        else:
            await git.run("update-ref", "--no-deref", "HEAD", before.status.head or "")
    if before:
        await git.run("reset", "--quiet")
    await git.run("update-ref", "-d", f"refs/heads/{found.branch}")


def _require_fit_for_a_first_commit(names: Iterable[str], top: Path) -> None:
    names, places = list(names), Places(top)
    unfit = [name for name in names if name.endswith("/") or places.holds_keys(top / name)]
    if unfit or len(names) > MAX_FIRST_FILES:
        raise InputError(
            f"{top} has no commit, and holds {listed(unfit or names)}; commit what belongs to the "
            "project and ignore the rest."
        )
