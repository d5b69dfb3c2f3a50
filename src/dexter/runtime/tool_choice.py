"""Which tool names `--tools`, `--exclude-tools` and the agent above allow.

A source's tools are not known until it is asked, so its prefix stands for all that it may give.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

from dexter.system.errors import InputError

JOB_CONTROL = ("bash_output", "kill_shell")


class ToolChoice:
    def __init__(
        self, choice: Sequence[str] | None, excluded: Sequence[str], ceiling: Collection[str] | None
    ) -> None:
        signed = [entry for entry in choice or () if entry.startswith(("+", "-"))]
        if signed and len(signed) != len(choice or ()):
            raise InputError("--tools takes plain names, or else only +name and -name; pick one.")
        self._excluded = [*(entry[1:] for entry in signed if entry[0] == "-"), *excluded]
        self._ceiling = ["*"] if ceiling is None else list(ceiling)
        if choice is None or signed:
            self._named, self._wanted = [entry[1:] for entry in signed if entry[0] == "+"], ["*"]
        else:
            self._named = list(choice)
            self._wanted = [*choice, *JOB_CONTROL * _matches("bash", choice)]

    def check(self, names: Collection[str], prefixes: Collection[str]) -> None:
        """Raises `InputError` for a name that no tool has or could have."""
        for pattern in (*self._named, *self._excluded):
            known = any(_matches(name, [pattern]) for name in names)
            if not (known or "*" in pattern or any(_touches(key, [pattern]) for key in prefixes)):
                offered = ", ".join([*names, *(f"{key}*" for key in prefixes)])
                raise InputError(f"There is no tool {pattern!r}; choose from {offered}.")

    def allows(self, name: str) -> bool:
        within = _matches(name, self._wanted) and _matches(name, self._ceiling)
        return within and not _matches(name, self._excluded)

    def names(self, name: str, beyond_catch_all: bool = False) -> bool:
        """Whether the user asked for it, so that requests describe it."""
        return _matches(name, [p for p in self._named if p != "*" or not beyond_catch_all])

    def allows_any(self, prefix: str) -> bool:
        within = _touches(prefix, self._wanted) and _touches(prefix, self._ceiling)
        return within and not _covers(prefix, self._excluded)

    def allows_all(self, prefix: str) -> bool:
        within = _covers(prefix, self._wanted) and _covers(prefix, self._ceiling)
        return within and not _touches(prefix, self._excluded)

    def picks_from(self, prefix: str) -> bool:
        named = [pattern for pattern in self._named if pattern != "*"]
        return _touches(prefix, named) or not self.allows_all(prefix)


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def _covers(prefix: str, patterns: Iterable[str]) -> bool:
    """Every name with the prefix matches."""
    return _matches(prefix, (pattern for pattern in patterns if pattern.endswith("*")))


def _touches(prefix: str, patterns: Iterable[str]) -> bool:
    """Some name with the prefix may match."""
    prefix = prefix.lower()
    splits = (re.split(r"[*?[]", pattern.lower(), maxsplit=1) for pattern in patterns)
    return any(
        head.startswith(prefix) or (rest and prefix.startswith(head)) for head, *rest in splits
    )
