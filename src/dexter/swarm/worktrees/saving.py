"""Committing all that an agent did in a worktree, and nothing that it was furnished with."""

import os
from collections.abc import Iterable
from pathlib import PurePosixPath

from dexter.rewind.ignoring import ALWAYS_IGNORED
from dexter.swarm.worktrees.record import Record, fingerprint
from dexter.system.git_command import Git, join_names

_GITLINK = "160000 "


async def untouched(git: Git, record: Record) -> bool:
    """Whether there is plainly nothing to save. One command tells, where `save` takes seven."""
    words = ("--porcelain=v2", "-z", "--branch", "--untracked-files=normal", "--no-renames")
    said = await git.names("status", *words, "--ignore-submodules=none")
    return said == [f"# branch.oid {record.base}", f"# branch.head {record.branch}"]


async def save(git: Git, record: Record, message: str) -> tuple[str, ...]:
    """Gives a sentence if a second branch was needed. No hook runs and no reset is made."""
    tip = await git.commit_of(f"refs/heads/{record.branch}") or record.base
    head = await git.commit_of("HEAD") or tip
    await _stage(git, record)
    parent = await _without_copies(git, record, head)
    tree = await git.text("write-tree")
    last = parent
    if tree != await git.text("rev-parse", f"{parent}^{{tree}}"):
        last = await git.text(
            "commit-tree", tree, "-p", parent, given=f"{message}\n".encode(errors="replace")
        )
    branch = record.branch
    if head != tip:  # the agent has left its branch
        if await git.succeeds("merge-base", "--is-ancestor", last, tip):
            return ()
        expendable = record.new_branch and tip == record.base
        if not (expendable or await git.succeeds("merge-base", "--is-ancestor", tip, head)):
            branch = f"{branch}-{last[:8]}"
    await git.run("update-ref", f"refs/heads/{branch}", last)
    if branch == record.branch:
        return ()
    return (f"The agent left {record.branch}; what it did after that is on the branch {branch}.",)


async def stranded(git: Git, record: Record, *, new_files: bool = True) -> bool:
    """After `save`: whether work is left in a submodule or in a repository of the agent's own."""
    if new_files and any(name.endswith("/") for name in await _new_files(git, record)):
        return True
    filled = [name for name in await submodules(git) if any((git.cwd / name).glob("*"))]
    if not all((git.cwd / name / ".git").exists() for name in filled):
        return True
    words = ("diff-index", "--quiet", "--ignore-submodules=none", record.base, "--")
    return bool(filled) and not await git.succeeds(*words, *_literal(filled))


async def submodules(git: Git) -> list[str]:
    entries = await git.names("ls-files", "-z", "--stage")
    return [entry.partition("\t")[2] for entry in entries if entry.startswith(_GITLINK)]


async def _stage(git: Git, record: Record) -> None:
    as_set_up = [name for name, was in record.altered.items() if fingerprint(git.cwd / name) == was]
    skipped = join_names(f":(exclude,literal){name}" for name in as_set_up)
    await git.run("add", "--update", "--pathspec-from-file=-", "--pathspec-file-nul", given=skipped)
    if new := [name for name in await _new_files(git, record) if not name.endswith("/")]:
        await git.run("update-index", "--add", "--replace", "-z", "--stdin", given=join_names(new))


async def _new_files(git: Git, record: Record) -> list[str]:
    """A nested repository is listed as its folder, with a slash."""
    rules = (f"--exclude={rule}" for rule in ALWAYS_IGNORED)
    names = await git.names("ls-files", "-z", "--others", "--exclude-standard", *rules)
    furnished = {PurePosixPath(name) for name in (*record.copied, *record.made)}
    paths = ((name, PurePosixPath(name)) for name in names)
    return [name for name, path in paths if furnished.isdisjoint((path, *path.parents))]


async def _without_copies(git: Git, record: Record, head: str) -> str:
    """The commit to build on. Copies hold secrets, so if the agent has committed one, its commits
    from there on are folded into the last."""
    if not record.copied:
        return head
    copies = _literal(record.copied)
    words = ("rev-list", "--reverse", "--first-parent", "--no-merges", f"{record.base}..{head}")
    if leaks := os.fsdecode(await git.run(*words, "--", *copies)).split():
        head = await git.commit_of(f"{leaks[0]}^") or record.base
    await git.run("reset", "--quiet", head, "--", *copies)
    return head


def _literal(names: Iterable[str]) -> list[str]:
    return [f":(literal){name}" for name in names]
