"""pi's filters: globs, `!glob`, `+path` and `-path`, over paths relative to a package's root."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from dexter.agent.skill_text import is_skill_file
from dexter.system.errors import InputError

MARKS = ("!", "+", "-")
MAX_ALTERNATIVES = 64
_BRACES = re.compile(r"\{([^{},]*+,[^{}]*+)\}")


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
    done, waiting = [], [glob]
    while waiting:
        if found := _BRACES.search(one := waiting.pop()):
            choices = found[1].split(",", MAX_ALTERNATIVES)
            waiting += (one[: found.start()] + part + one[found.end() :] for part in choices[::-1])
        else:
            done.append(one)
        if len(done) + len(waiting) > MAX_ALTERNATIVES:
            raise InputError(f"A glob has over {MAX_ALTERNATIVES} alternatives; split it.")
    return done


def _spellings(name: str) -> list[str]:
    """A skill also goes by its folder."""
    return [name, posixpath.dirname(name)] if is_skill_file(name) else [name]


def _matches(name: str, glob: list[str]) -> bool:
    paths = [spelling.split("/") for spelling in _spellings(name)]
    return any(_fits(parts, glob) or _fits(parts[-1:], glob) for parts in paths)


def _fits(parts: list[str], glob: list[str]) -> bool:
    reached = {0}
    for piece in glob:
        if piece == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {
                at + 1 for at in reached if at < len(parts) and fnmatchcase(parts[at], piece)
            }
        if not reached:
            return False
    return len(parts) in reached
