"""Merging two trees with no working file touched, and no merge driver run."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from dexter.system import trees
from dexter.system.git_command import Git

_FILE_MODES = ("100644", "100755")
Blender = Callable[[str, bytes, bytes, bytes], bytes | None]
"""From a path and its base, our and their content, the merged content, or None to go by lines."""


class MergeConflict(Exception):
    def __init__(self, paths: list[str]) -> None:
        self.paths = paths


async def merge_trees(
    git: Git, base: str, ours: str, theirs: str, blender: Blender = lambda *sides: None
) -> str:
    """Raises `MergeConflict`. A rename counts as a deletion and an addition."""
    before = await trees.differences(git, base, theirs)
    wanted = await trees.differences(git, theirs, base)
    present, entries, clashes = await trees.differences(git, ours, base), {}, []
    for path, entry in wanted.items():
        if path not in present:
            entries[path] = entry
        elif present[path] != entry:
            if merged := await _file(git, path, (before[path], present[path], entry), blender):
                entries[path] = merged
            else:
                clashes.append(path)
    tree = await trees.edited(git, ours, entries)
    # A file where the other side has a folder pushes that folder out.
    clashes += [path for path in await trees.differences(git, ours, tree) if path not in entries]
    if clashes:
        raise MergeConflict(clashes)
    return tree


async def _file(git: Git, path: str, sides: tuple[str, str, str], blender: Blender) -> str | None:
    modes, blobs = zip(*(side.split() for side in sides), strict=True)
    if not all(mode in _FILE_MODES for mode in modes):
        return None
    base, ours, theirs = [await git.run("cat-file", "blob", blob) for blob in blobs]
    if (content := blender(path, base, ours, theirs)) is None:
        with tempfile.TemporaryDirectory(dir=git.scratch) as folder:
            files = [Path(folder, name) for name in ("ours", "base", "theirs")]
            for file, side in zip(files, (ours, base, theirs), strict=True):
                file.write_bytes(side)
            ran = await git.attempt("merge-file", "-p", *map(str, files))
        if ran.code:
            return None
        content = ran.output
    return await trees.file_entry(git, content, modes[1] if modes[0] == modes[2] else modes[2])
