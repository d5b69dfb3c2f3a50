"""pi's filters: globs, `!glob`, `+path` and `-path`, over paths relative to a package's root."""

import posixpath
from collections.abc import Sequence

from dexter.agent.skill_text import is_skill_file
from dexter.system.errors import InputError, ToolError
from dexter.tools import tree

MARKS = ("!", "+", "-")
MAX_ALTERNATIVES = 64


def narrowed(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """The order of the patterns does not count: `-` beats `+`, which beats `!`."""
    plain = [pattern for pattern in patterns if not pattern.startswith(MARKS)]
    marked = sorted((p for p in patterns if p.startswith(MARKS)), key=lambda p: MARKS.index(p[0]))
    return amended(names, [] if plain else names, [*plain, *marked])


def amended(names: Sequence[str], chosen: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """`chosen`, with each pattern in turn adding to it or taking from it."""
    kept = set(chosen)
    for pattern in patterns:
        mark = pattern[0] if pattern.startswith(MARKS) else ""
        target = posixpath.normpath(pattern[len(mark) :])
        if mark in ("+", "-"):
            hit = {name for name in names if target in _spellings(name)}
        else:
            globs = [glob.split("/") for glob in alternatives(target)]
            hit = {name for name in names if any(_matches(name, glob) for glob in globs)}
        kept = kept - hit if mark in ("!", "-") else kept | hit
    return [name for name in names if name in kept]


def alternatives(glob: str) -> list[str]:
    """`a.{md,txt}` stands for two globs."""
    try:
        return tree.alternatives(glob, MAX_ALTERNATIVES)
    except ToolError as error:
        raise InputError(str(error)) from None


def _spellings(name: str) -> list[str]:
    """A skill also goes by its folder."""
    return [name, posixpath.dirname(name)] if is_skill_file(name) else [name]


def _matches(name: str, glob: list[str]) -> bool:
    paths = [spelling.split("/") for spelling in _spellings(name)]
    return any(tree.matches_path(glob, tail) for names in paths for tail in (names, names[-1:]))
