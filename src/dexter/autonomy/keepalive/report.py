"""What a roadmap has come to."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy.keepalive.events import Blocked, Proof, Ticked
from dexter.autonomy.keepalive.memory import Memory
from dexter.autonomy.keepalive.roadmap import Item, Roadmap
from dexter.autonomy.keepalive.run import History
from dexter.guard.spend import Spend
from dexter.system.text import well_formed

VERSION = 1


class Verdict(Struct, frozen=True, kw_only=True, rename="camel"):
    line: int
    id: str | None
    title: str
    status: Literal["done", "blocked", "waiting", "pending"]
    run: str | None = None
    """The one that ticked or blocked it. None if a person did."""
    commit: str | None = None
    proof: Proof | None = None
    checks: tuple[str, ...] = ()
    """Its own."""
    attempts: int | None = None
    reason: str | None = None
    branch: str | None = None
    """Where a blocked item's work is."""
    output: str | None = None
    """The file on this machine with the end of the output that failed it."""
    changed_tests: tuple[str, ...] = ()
    deleted_tests: tuple[str, ...] = ()
    written_scripts: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()


class Report(Struct, frozen=True, kw_only=True, rename="camel"):
    version: int = VERSION
    run: str
    branch: str
    commit: str
    roadmap: str
    status: Literal["finished", "paused", "failed"] = "finished"
    reason: str | None = None
    """Why it is not finished."""
    items: tuple[Verdict, ...]
    check: str | None = None
    known_failures: tuple[str, ...] = ()
    """The tests that the check fails, as it did before."""
    unpromoted: bool = False
    """The branch has commits that the user's lacks."""
    cost: float | None = 0
    usage: Spend = Spend()
    cap: str | None = None
    """None if there was nothing to do."""

    @property
    def succeeded(self) -> bool:
        return self.status == "finished" and all(item.status == "done" for item in self.items)


def verdicts(roadmap: Roadmap, history: History, memory: Memory) -> tuple[Verdict, ...]:
    return tuple(_verdict(item, roadmap, history, memory) for item in roadmap.items)


def _verdict(item: Item, roadmap: Roadmap, history: History, memory: Memory) -> Verdict:
    plain = Verdict(line=item.line, id=item.id, title=item.title, status="done", checks=item.checks)
    if not item.done and item.blocked is None:
        why = roadmap.hindrance(item)
        return replace(plain, status="waiting" if why else "pending", reason=why)
    if not item.done:
        plain = replace(plain, status="blocked", reason=item.blocked)
    if not (record := history.latest.get(item.key)):
        return plain
    recorded, event = replace(plain, run=record.run, commit=record.commit), record.event
    if item.done and isinstance(event, Ticked):
        names = ("proof", "attempts", "changed_tests", "deleted_tests", "written_scripts", "flaky")
        return replace(recorded, **{name: getattr(event, name) for name in names})
    if not item.done and isinstance(event, Blocked):
        path = memory.detail_path(record.run, event.signature)
        output = well_formed(str(path)) if path else None
        return replace(recorded, reason=event.reason, branch=event.branch, output=output)
    return plain
