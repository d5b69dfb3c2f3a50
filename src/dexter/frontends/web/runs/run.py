"""A run of any kind, summed up. Its sentences are the command line's, with commands in backticks.
Times are epoch milliseconds."""

from typing import Literal

from msgspec import Struct

from dexter.autonomy.vortex.report import Point
from dexter.guard.spend import Spend

Kind = Literal["build", "keepalive", "vortex", "fanout"]
Status = Literal["running", "waiting", "paused", "interrupted", "failed", "finished"]
"""`waiting` is for the user. `interrupted` ended with no report here, as after a kill."""
Outcome = Literal["proven", "unproven", "failed", "open", "kept", "reverted"]
"""What all kinds' standings come to. `unproven` is finished, with nothing to show it right. The
last two are of a vortex's changes."""
Fate = Literal["moved", "merged", "removed"]


class Item(Struct, frozen=True, kw_only=True, rename="camel"):
    """A feature, an item of a roadmap, an iteration or a task."""

    id: str
    title: str
    standing: str
    """In its own kind's word, such as `set aside`."""
    outcome: Outcome
    lines: tuple[str, ...] = ()
    """Its proof or its reason, and what else the report says of it."""
    output: str | None = None
    """The end of the output that failed it."""
    branch: str | None = None
    """Where its work is, if that is not the run's branch."""
    transcript: str | None = None
    """Of a fanout's task, as `/api/transcript` takes it."""


class Decision(Struct, frozen=True, kw_only=True, rename="camel"):
    """One that is still open."""

    kind: Literal["question", "cap", "resume", "retry", "repair", "blocked", "merge"]
    """`question` is also an approval. For `blocked`, the text says what to edit or type."""
    text: str
    cap: str | None = None
    """The one that was reached, such as `maxCost`. The report suggests the value `higher`."""
    higher: str | None = None


class Scores(Struct, frozen=True, kw_only=True, rename="camel"):
    points: tuple[Point, ...]
    target: float | None
    minimize: bool
    pass_or_fail: bool
    unit: str


class Run(Struct, frozen=True, kw_only=True, rename="camel"):
    id: str
    """`run`, and then `:` and the branch for a further version. A start that has come to no run
    has its trail's."""
    run: str
    """As its records and its command name it."""
    kind: Kind
    title: str
    project: str | None = None
    """As `?project=` takes it. None for a fanout outside the known projects."""
    folder: str = ""
    branch: str | None = None
    commit: str | None = None
    """The one of which the items are true."""
    fate: Fate | None = None
    """What has become of the branch since."""
    status: Status
    headline: str = ""
    """Such as `2 of 3 proven`."""
    reason: str | None = None
    """Why it stopped, or what it is doing."""
    started: int = 0
    updated: int = 0
    items: tuple[Item, ...] = ()
    """Of a fanout, only some."""
    counts: dict[Outcome, int] = {}
    """Of all its items."""
    facts: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    scores: Scores | None = None
    output: str | None = None
    """The end of the eval's, if a vortex ended short."""
    spend: Spend | None = None
    """Of all its versions together. None if this machine has no ledger of it."""
    versions: int = 1
    cap: str | None = None
    """In words."""
    max_cost: float | None = None
    max_tokens: int | None = None
    decisions: tuple[Decision, ...] = ()
    trails: tuple[str, ...] = ()
    """The ids of the processes that worked on it, the oldest first. They hold its agents."""
