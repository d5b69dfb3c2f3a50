"""Walking a project as git would, and matching its paths against globs."""

import fnmatch
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

SEARCH_SECONDS = 30.0
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MAX_ALTERNATIVES = 256


def walk(root: Path) -> Iterator[Path]:
    """What lies below `root`, hidden files too, but not `.git` or what ignore files name."""
    import rignore

    found = rignore.walk(
        root,
        ignore_hidden=False,
        require_git=False,
        should_exclude_entry=lambda path: path.name == ".git",
    )
    while True:
        try:
            path = next(found, None)
        except OSError:  # an unreadable folder
            continue
        if path is None:
            return
        if path != root:
            yield path


def glob_matcher(glob: str) -> Callable[[str], bool]:
    """A test for relative paths. A glob without a slash matches a name at any depth."""
    negated = glob.startswith("!")
    options = []
    for pattern in alternatives(glob.removeprefix("!").removeprefix("./")):
        parts = pattern.strip("/").split("/")
        options.append(parts if "/" in pattern.rstrip("/") else ["**", *parts])
    return lambda path: any(_matches(parts, path.split("/")) for parts in options) != negated


def alternatives(glob: str) -> list[str]:
    """Expand `{a,b}`."""
    pending = [glob]
    done: list[str] = []
    while pending and len(done) < _MAX_ALTERNATIVES:
        pattern = pending.pop()
        if found := _BRACES.search(pattern):
            before, after = pattern[: found.start()], pattern[found.end() :]
            pending += [before + option + after for option in found[1].split(",")]
        else:
            done.append(pattern)
    return done


def _matches(parts: Sequence[str], names: Sequence[str]) -> bool:
    reached = {0}
    for part in parts:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {
                n + 1 for n in reached if n < len(names) and fnmatch.fnmatchcase(names[n], part)
            }
        if not reached:
            return False
    return len(names) in reached
