"""What a build has to show for itself."""

from typing import Literal

from msgspec import Struct

from dexter.guard.spend import Spend

VERSION = 1
Standing = Literal[
    "proven", "unproven", "built", "broken", "set aside", "blocked", "started", "pending"
]


class Verdict(Struct, frozen=True, rename="camel"):
    id: str
    title: str
    status: Standing
    """`built` passed its checks at the time, and has not been tried on the final tree."""
    command: str | None = None
    reason: str | None = None
    branch: str | None = None
    """Where its work is, if it was set aside."""
    output: str | None = None
    """The file on this machine with the end of the output that failed it."""
    notes: tuple[str, ...] = ()


class Report(Struct, frozen=True, kw_only=True, rename="camel"):
    version: int = VERSION
    run: str
    branch: str
    commit: str
    status: Literal["finished", "paused", "failed"]
    reason: str | None = None
    """Why it is not finished."""
    next_step: str | None = None
    features: tuple[Verdict, ...] = ()
    check: str | None = None
    check_passed: bool | None = None
    """On the final tree, by the terms. None if it was not run."""
    known_failures: tuple[str, ...] = ()
    """The tests that failed before the build, which the check may still fail."""
    changed_tests: tuple[str, ...] = ()
    deleted_tests: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    cost: float | None = 0
    usage: Spend = Spend()
    cap: str | None = None

    @property
    def fit_to_merge(self) -> bool:
        return bool(self.check_passed) and all(f.status != "broken" for f in self.features)

    def succeeded(self, allow_unproven: bool) -> bool:
        good = ("proven", "unproven") if allow_unproven else ("proven",)
        return self.status == "finished" and all(f.status in good for f in self.features)
