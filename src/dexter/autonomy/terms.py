"""What work is held to. It is settled before any agent can change it."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase

from msgspec import Struct, structs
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

    def red_warning(self, otherwise: str) -> str:
        """For terms that are `red`. `otherwise` follows unless a report excuses old failures."""
        if self.baseline:
            failing = len(self.baseline.failing)
            return f"The baseline is red ({failing} failing); only new failures count."
        return (
            f"The baseline is red: the check fails already, and {otherwise}. With a JUnit report "
            "(--junit), only new failures would count."
        )

    def anchored(self, folder: str) -> "Terms":
        """For patterns that a user typed in that folder."""

        def from_top(patterns: Iterable[str]) -> tuple[str, ...]:
            return tuple(
                f"/{os.path.normpath(folder + p)}" if "/" in p.rstrip("/") and p[0] != "/" else p
                for p in patterns
            )

        return replace(self, protect=from_top(self.protect), unprotect=from_top(self.unprotect))

    def under(self, named: "Terms") -> "Terms":
        """With what the user names now. Patterns add up, but for earlier ones that a new pattern of
        the other kind covers."""

        def added(
            old: Iterable[str], new: tuple[str, ...], other: Iterable[str]
        ) -> tuple[str, ...]:
            kept = (p for p in old if p in new or not _inside(p, other))
            return tuple(dict.fromkeys([*kept, *new]))

        return replace(
            replace(self, **{k: v for k, v in structs.asdict(named).items() if v}),
            protect=added(self.protect, named.protect, named.unprotect),
            unprotect=added(self.unprotect, named.unprotect, named.protect),
        )

    def protects(self, path: str) -> bool:
        """`unprotect` wins, except over a pattern that singles out a part of what it frees."""
        freeing = [pattern for pattern in self.unprotect if matches(path, [pattern])]
        holding = (pattern for pattern in self.protect if matches(path, [pattern]))
        held = any(all(_inside(pattern, [other]) for other in freeing) for pattern in holding)
        return held or (path in self.scripts and not freeing)

    def frees(self, path: str) -> bool:
        return matches(path, self.unprotect)


def _inside(pattern: str, others: Iterable[str]) -> bool:
    return matches(pattern.removeprefix("./").strip("/"), others)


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
