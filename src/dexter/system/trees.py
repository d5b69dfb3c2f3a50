"""Making and comparing git's trees and commits, with no working file touched."""

import os
import re
import tempfile
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from dexter.system.git_command import Git, join_names

Entries = Mapping[str, str]
"""For each path, `MODE HASH`. The mode of a file that is not there is all zeros."""
_HASH = re.compile(r"[0-9a-f]{40,}")
_REMEMBERED_COMPARISONS = 32
_compared: dict[tuple[str, str], dict[str, str]] = {}
"""The latest, by hashes, which mean the same in every repository and for ever."""


async def empty(git: Git) -> str:
    return await git.text("mktree")


async def tree_of(git: Git, commit: str) -> str:
    return await git.text("rev-parse", f"{commit}^{{tree}}")


async def differences(git: Git, first: str, second: str) -> dict[str, str]:
    """The paths at which they differ, with what the first has there."""
    if first == second:
        return {}
    if (first, second) in _compared:
        return dict(_compared[first, second])
    words = ("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", first, second)
    fields = await git.names(*words)
    sides = dict(zip(fields[1::2], (line[1:].split() for line in fields[::2]), strict=True))
    ours, theirs = ({path: f"{s[n]} {s[n + 2]}" for path, s in sides.items()} for n in (0, 1))
    if _HASH.fullmatch(first) and _HASH.fullmatch(second):
        _compared.update({(first, second): ours, (second, first): theirs})
        for pair in list(_compared)[:-_REMEMBERED_COMPARISONS]:
            del _compared[pair]
    return dict(ours)


def absent(entry: str) -> bool:
    return entry.startswith("000000")


async def file_entry(git: Git, content: bytes, mode: str = "100644") -> str:
    return f"{mode} {await git.text('hash-object', '-w', '--stdin', given=content)}"


async def edited(git: Git, tree: str, entries: Entries) -> str:
    if not entries:
        return tree
    ordered = sorted(entries.items(), key=lambda item: not absent(item[1]))
    lines = join_names(f"{entry}\t{path}" for path, entry in ordered)
    with tempfile.TemporaryDirectory(dir=git.scratch) as folder:
        index = {**git.variables, "GIT_INDEX_FILE": os.path.join(folder, "index")}
        apart = replace(git, variables=index)
        await apart.run("read-tree", tree)
        await apart.run("update-index", "--add", "--replace", "-z", "--index-info", given=lines)
        return await apart.text("write-tree")


async def mixed(git: Git, tree: str, other: str, taken: Callable[[str], bool]) -> str:
    """`tree`, with the paths that are `taken` as `other` has them."""
    theirs = await differences(git, other, tree)
    return await edited(git, tree, {path: entry for path, entry in theirs.items() if taken(path)})


async def commit(git: Git, tree: str, message: bytes, *parents: str | None) -> str:
    """It is on no branch yet, and no hook has run."""
    flags = (word for parent in dict.fromkeys(filter(None, parents)) for word in ("-p", parent))
    return await git.text("commit-tree", "--no-gpg-sign", *flags, tree, given=message)
