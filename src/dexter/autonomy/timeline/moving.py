"""What the verbs share: interrupted runs, and changing a user's files."""

import asyncio
import os
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from dexter.autonomy.checkout import Checkout, covered
from dexter.autonomy.recovery_note import RecoveryNote
from dexter.autonomy.shelf import Shelf
from dexter.autonomy.timeline.branches import HEADS, Branches
from dexter.autonomy.workspace import Workspace
from dexter.swarm import worktrees
from dexter.system import processes, trees
from dexter.system.errors import InputError
from dexter.system.files import replace_file
from dexter.system.git_command import Git
from dexter.system.git_syntax import ignore_rules
from dexter.system.text import listed

Tell = Callable[[str], None]


async def settle(checkout: Checkout, branch: str | None) -> None:
    """Undo the step that a killed run left on the branch, as its resume would. Otherwise that
    resume would also undo whatever is committed there meanwhile."""
    repository, git = checkout.repository, checkout.git
    Shelf(checkout.top, checkout.git_folder).put_back()
    if not branch:
        return
    for note in (await worktrees.recover(repository.shared, branch)).notes:
        checkout.tell(note)
    if not (trusted := await (recovery_note := RecoveryNote(repository, branch)).trusted()):
        return
    branches = await Branches.of(repository)
    branches.require_not_elsewhere(branch, repository)
    checkout.tell(f"A run on {branch} was cut short, so its unfinished step is undone.")
    if branches.current == branch:
        await Workspace.enter(checkout, branch)
        return
    await checkout.unlock(branch)
    if (tip := branches.tips.get(branch, trusted)) != trusted:
        checkout.tell(f"Saved that step in {await checkout.keep(tip)}.")
        await git.run("update-ref", "-m", "dexter", HEADS + branch, trusted)
    recovery_note.close()


async def to_the_end(git: Git, *words: str) -> None:
    """For a command that changes the user's files. Half of it would be worse than all or none, so
    it finishes although we are interrupted or killed."""
    work = asyncio.create_task(replace(git, confine=processes.unwatched).run(*words))
    try:
        await asyncio.shield(work)
    finally:
        await asyncio.wait([work])


async def require_room(checkout: Checkout, head: str | None, commit: str) -> None:
    """Git would overwrite ignored files, which no commit holds."""
    git, ignored = checkout.git, await checkout.ignored_now()
    before = await trees.differences(git, head or await trees.empty(git), commit)
    new = {path for path, entry in before.items() if trees.absent(entry)}
    hit = {path for path in new if covered(path, ignored) and os.path.lexists(checkout.top / path)}
    folders = {path[:at] for path in new for at, char in enumerate(path) if char == "/"}
    hit |= {entry for entry in ignored if entry in folders or entry.rstrip("/") in new}
    if hit:
        raise InputError(
            f"That would overwrite files in {checkout.top} that git ignores "
            f"({listed(sorted(hit))}); move them away first."
        )


async def follow_submodules(checkout: Checkout) -> None:
    if (checkout.top / ".gitmodules").exists():
        ran = await checkout.git.attempt("submodule", "update", "--no-fetch", "--checkout")
        if ran.code:
            checkout.tell(f"The submodules did not follow ({ran.cause}).")


async def keep_ignoring(checkout: Checkout, ignored: Iterable[str]) -> None:
    """An older .gitignore would make work of them, to be committed or discarded next time."""
    words = ("ls-files", "-z", "--others", "--exclude-standard")
    untracked = await checkout.git.names(*words)
    seen = {p[: at + 1] for p in untracked for at, char in enumerate(p) if char == "/"}
    if exposed := sorted(seen.union(untracked).intersection(ignored)):
        path = checkout.repository.shared / "info" / "exclude"
        present = path.read_bytes() if path.exists() else b""
        replace_file(path, present + ignore_rules(exposed), 0o644)
        checkout.tell(f"To keep {listed(exposed)} ignored, {path} now names them.")
