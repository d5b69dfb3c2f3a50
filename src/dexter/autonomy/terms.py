"""What work is held to. It is settled before any agent can change it."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase

from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy.junit import Tally

DEFAULT_CHECK_SECONDS = 1800


class Terms(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """Commands run in the loop's folder. Paths and patterns start at the top of the checkout."""

    check: str | None = None
    quick_check: str | None = None
    setup: str | None = None
    junit: str | None = None
    """The report that the check writes, from the loop's folder."""
    timeout: float | None = None
    """Seconds, for any one command."""
    protect: tuple[str, ...] = ()
    unprotect: tuple[str, ...] = ()
    scripts: tuple[str, ...] = ()
    """Those that the commands executed when the terms were settled."""
    red: bool = False
    """The check failed then."""
    baseline: Tally | None = None
    """Its report, if it failed and wrote one."""

    @property
    def seconds(self) -> float:
        return self.timeout or DEFAULT_CHECK_SECONDS

    def anchored(self, folder: str) -> "Terms":
        """For patterns that a user typed in that folder."""

        def from_top(patterns: Iterable[str]) -> tuple[str, ...]:
            return tuple(
                f"/{os.path.normpath(folder + p)}" if "/" in p.rstrip("/") and p[0] != "/" else p
                for p in patterns
            )

        return replace(self, protect=from_top(self.protect), unprotect=from_top(self.unprotect))

    def protects(self, path: str) -> bool:
        return matches(path, self.protect) or (path in self.scripts and not self.frees(path))

    def frees(self, path: str) -> bool:
        return matches(path, self.unprotect)


def matches(path: str, patterns: Iterable[str]) -> bool:
    """A pattern covers all below a folder, and one without a slash matches at any depth."""
    parts = path.split("/")
    for given in patterns:
        pattern = given.removeprefix("./").strip("/")
        anywhere = pattern == given.rstrip("/") and "/" not in pattern
        names = parts if anywhere else ["/".join(parts[: n + 1]) for n in range(len(parts))]
        forms = {pattern, pattern.replace("**/", "")}
        if any(fnmatchcase(name, form) or name == form for name in names for form in forms):
            return True
    return False
