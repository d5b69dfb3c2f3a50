"""Walking a project as git would, and matching its paths against globs. Portable."""

import asyncio
import fnmatch
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from dexter.system.errors import ToolError
from dexter.tools import disk
from dexter.tools.disk import shown, without

SEARCH_SECONDS = 30.0
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
_MAX_ALTERNATIVES = 256
_PATHS_BETWEEN_PAUSES = 200


async def find(
    cwd: Path, given: str, glob: str, limit: int, seconds: float
) -> tuple[list[str], bool]:
    """The matches, one more than `limit` at most, and whether the time ran out."""
    disk.require_folder(root := disk.spelled(cwd, given))
    matches = glob_matcher(without(glob, f"{root}/"))
    deadline = time.monotonic() + seconds
    found: list[str] = []
    for count, path in enumerate(walk(root)):
        if matches(shown(root, path)):
            found.append(shown(cwd, path) + "/" * os.path.isdir(path))
        if len(found) > limit:
            break
        if count % _PATHS_BETWEEN_PAUSES == 0:
            await asyncio.sleep(0)
            if time.monotonic() > deadline:
                return found, True
    return found, False


def survey(cwd: Path, given: str, search_path: str | None) -> tuple[Path, Path, bool, str | None]:
    """What to search, its folder, whether that is in a repository, and where ripgrep is."""
    folder = root = disk.spelled(cwd, given)
    if not root.is_dir():
        size, folder = disk.require_file(root).st_size, root.parent
        with root.open("rb") as file:
            disk.require_text(root, file.read(disk.SNIFF_BYTES), size)
    return root, folder, in_repository(root), shutil.which("rg", path=search_path)


def in_repository(path: Path) -> bool:
    """Within one, a .gitignore above its top does not count. That of `~` often names everything."""
    real = path.resolve()
    return any(os.path.exists(folder / ".git") for folder in (real, *real.parents))


def walk(root: Path) -> Iterator[Path]:
    """What lies below `root`, hidden files too, but not `.git` or what ignore files name."""
    try:
        import rignore
    except ImportError:  # on another machine
        from dexter.tools import ignoring

        yield from ignoring.walk(root)
        return
    found = rignore.walk(
        root,
        ignore_hidden=False,
        require_git=in_repository(root),
        overrides=["!.git"],
    )
    while True:
        try:
            path = next(found, None)
        except (OSError, ValueError):  # an unreadable folder, or a name that is not UTF-8
            continue
        if path is None:
            return
        if path != root:
            yield path


def glob_matcher(glob: str) -> Callable[[str], bool]:
    """A test for relative paths. A glob without a slash matches a name at any depth, and one
    that starts with `!` leaves out what it matches and all below that."""
    negated = glob.startswith("!")
    options = []
    for pattern in alternatives(without(without(glob, "!"), "./")):
        parts = pattern.strip("/").split("/")
        options.append(["**"] * ("/" not in pattern.rstrip("/")) + parts + ["**"] * negated)
    return lambda path: any(matches_path(parts, path.split("/")) for parts in options) != negated


def alternatives(glob: str, most: int = _MAX_ALTERNATIVES) -> list[str]:
    """Expand `{a,b}`, in the order written."""
    pending = [glob]
    done: list[str] = []
    while pending:
        if len(pending) + len(done) > most:
            raise ToolError(f"The glob has more than {most} alternatives; split it.")
        pattern = pending.pop()
        if found := _BRACES.search(pattern):
            before, after = pattern[: found.start()], pattern[found.end() :]
            pending += [before + option + after for option in found[1].split(",")[::-1]]
        else:
            done.append(pattern)
    return done


def matches_path(parts: Sequence[str], names: Sequence[str]) -> bool:
    """The parts of a glob against the names of a path."""
    reached = {0}
    for part in parts:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(names) and _fits(names[n], part)}
        if not reached:
            return False
    return len(names) in reached


def _fits(name: str, part: str) -> bool:
    """A name such as `[slug]` also matches as it is written."""
    return name == part or fnmatch.fnmatchcase(name, part)
