"""Merging in a trial, and telling whether its conflicts are resolved."""

import re
from collections import Counter
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy.checkout import Checkout
from dexter.autonomy.keepalive import marks
from dexter.autonomy.keepalive.roadmap import is_roadmap
from dexter.system import trees
from dexter.system.errors import DexterError
from dexter.system.git_command import join_names
from dexter.system.text import listed

_MARKER = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*(<{7}|>{7}|\|{7}|={7}(?=\s*$))", re.MULTILINE)
_OPTIONS = ("rerere.enabled=false", "merge.conflictStyle=diff3", "merge.verifySignatures=false")
_FILE_MODES = ("100644", "100755")
_BASE, _OURS, _THEIRS = "1", "2", "3"


class Merged(Struct, frozen=True):
    tree: str
    """With the markers of its conflicts."""
    conflicts: dict[str, Counter[bytes]]
    """For each file, the lines like markers that its two sides had anyway."""
    taken: list[str]
    """The conflicts that went the branch's way unasked."""


async def merge(
    trial: Checkout,
    main: str,
    tip: str,
    branch_wins: Callable[[str], bool],
    protected: Callable[[str], bool],
) -> Merged:
    """The trial is left at `main`. Raises `DexterError` at a conflict that no agent may or can
    resolve by editing."""
    git = replace(trial.git, options=_OPTIONS)
    await git.run("reset", "--quiet", "--hard", main)
    words = ("merge", "--no-ff", "--no-commit", "--allow-unrelated-histories", tip)
    ran, sides = await git.attempt(*words), dict[str, dict[str, str]]()
    for entry in await git.names("ls-files", "-z", "--unmerged"):
        facts, _, path = entry.partition("\t")
        sides.setdefault(path, {})[facts[-1]] = facts[:-2]
    if ran.code and not sides:
        raise DexterError(f"`git merge` failed ({ran.cause})")
    taken, conflicts = [path for path in sides if branch_wins(path)], {}
    for path in (path for path in sides if path not in taken):
        if await _blended_as_a_roadmap(trial, path, sides[path]):
            continue
        both = [sides[path].get(side, "").partition(" ") for side in (_OURS, _THEIRS)]
        usual = Counter[bytes]()
        if editable := all(mode in _FILE_MODES for mode, _, _ in both):
            for _, _, blob in both:
                usual.update(_MARKER.findall(await git.run("cat-file", "blob", blob)))
            editable = b"<" * 7 in _MARKER.findall((trial.top / path).read_bytes())
        if protected(path) or not editable:
            why = "is protected" if protected(path) else "is binary, moved or deleted on one side"
            raise DexterError(f"{listed([path])} conflicts and {why}, so merge it with git")
        conflicts[path] = usual
    if sides:
        await git.run("update-index", "--add", "--remove", "-z", "--stdin", given=join_names(sides))
    tree = await trees.mixed(git, await git.text("write-tree"), tip, taken.__contains__)
    await git.run("reset", "--quiet", "--hard", main)
    return Merged(tree, conflicts, taken)


async def _blended_as_a_roadmap(trial: Checkout, path: str, sides: dict[str, str]) -> bool:
    """Ticks next to the user's edits need no agent."""
    entries = [sides.get(side, "").partition(" ") for side in (_BASE, _THEIRS, _OURS)]
    if not is_roadmap(path) or not all(mode in _FILE_MODES for mode, _, _ in entries):
        return False
    contents = [await trial.git.run("cat-file", "blob", blob) for _, _, blob in entries]
    if (content := marks.blended(path, *contents)) is not None:
        (trial.top / path).write_bytes(content)
    return content is not None


def unresolved(trial: Checkout, merged: Merged) -> list[str]:
    """The files in which a marker is left."""
    return [
        path
        for path, usual in merged.conflicts.items()
        if Counter(_MARKER.findall((trial.top / path).read_bytes())) - usual
    ]
