"""What a program's calls were and how far each came, for the model and for the user."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from dexter.agent.events import ToolContent
from dexter.ai.messages import text_of
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line
from dexter.system.units import plural

MAX_LINES = 40
_ASKED_CHARS = 120
Status = Literal["not started", "running", "done", "failed", "interrupted"]


class Entry(Struct):
    name: str
    asked: str
    read_only: bool
    status: Status
    said: str = ""
    """Its error, or the end of its output while it runs."""

    def __post_init__(self) -> None:
        self.asked = one_line(self.asked[: 2 * _ASKED_CHARS], _ASKED_CHARS)

    def __str__(self) -> str:
        return f"{self.name} {self.asked}: {self.status}" + f" ({self.said})" * bool(self.said)


def tally(entries: Sequence[Entry]) -> str:
    kinds = Counter(f"{entry.name} {entry.status}" for entry in entries)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
    return f"{plural(len(entries), 'call')}: {counts}." if entries else "No call was made."


def report(entries: Sequence[Entry]) -> str:
    """The tally, and a line for each call that failed, is unfinished or may have changed things."""
    started = (entry for entry in entries if entry.status != "not started")
    notable = [entry for entry in started if entry.status != "done" or not entry.read_only]
    left_out = [f"({len(notable) - MAX_LINES:,} earlier)"] * (len(notable) > MAX_LINES)
    return "\n".join([tally(entries), *left_out, *map(str, notable[-MAX_LINES:])])


def as_details(entries: Sequence[Entry], *, told: bool) -> JsonObject:
    """`told` says whether the result's text has the report already."""
    calls = [{"name": e.name, "asked": e.asked, "status": e.status} for e in entries]
    return {"calls": calls} | ({} if told or not entries else {"account": report(entries)})


def for_user(result: ToolContent) -> str:
    """The model is spared the calls of a program that went well. The user is not."""
    text, details = text_of(result.content), result.details or {}
    return "\n".join(filter(None, [details.get("account"), text]))
