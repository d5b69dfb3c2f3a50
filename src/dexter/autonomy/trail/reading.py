"""Reading trails, from any process. What is damaged, or a later Dexter's, is left out."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy.trail.entries import (
    VERSION,
    AgentEnded,
    AgentStarted,
    CheckEnded,
    CheckStarted,
    Entry,
    Opened,
    Recorded,
)
from dexter.autonomy.trail.folder import Part, folder_of, ids
from dexter.autonomy.trail.state import Now, Summary
from dexter.guard.spend import Spend
from dexter.system.errors import InputError
from dexter.system.paths import Place

PAGE_BYTES = 1 << 20
_REMEMBERED_WORKS = 64
_UNREADABLE = (OSError, ValueError, RecursionError, InputError)
_decoder = msgspec.json.Decoder(Entry)
_closed: dict[Path, dict[str, Summary]] = {}
"""For each folder of trails. A closed one never changes."""


class Page(Struct, frozen=True):
    entries: list[Entry]
    offset: int
    """Where the next page starts."""
    more: bool = False
    """There is another already."""


class Agent(Struct, frozen=True):
    started: AgentStarted
    ended: AgentEnded | None = None


class Check(Struct, frozen=True):
    started: CheckStarted
    ended: CheckEnded | None = None


class Making(Struct, frozen=True):
    """What led to one record."""

    trail: str
    agents: tuple[Agent, ...]
    checks: tuple[Check, ...]
    usage: Spend


class Work(Struct, frozen=True):
    agents: tuple[Agent, ...]
    """All, the oldest first, also those whose work no commit holds."""
    commits: dict[str, Making]
    """By the full name of each record."""


def summaries() -> list[Summary]:
    """Of all trails, the oldest first. Only those that are new or open cost a read."""
    known = _closed.get(home := Place.TRAILS.path, {})
    found = [each for id in ids() if (each := known.get(id) or summary(id))]
    _closed[home] = {each.id: each for each in found if each.closed}
    return found


def of_run(run: str) -> list[Summary]:
    """One for each process that has worked on it, the oldest first."""
    return [each for each in summaries() if each.run == run]


def summary(id: str) -> Summary | None:
    """None if there is no such trail. Like all here, raises `InputError` for what is no id."""
    path, found = folder_of(id) / Part.SUMMARY, None
    try:
        found = msgspec.json.decode(path.read_bytes(), type=Summary)
    except _UNREADABLE:
        for entry in _all_entries(id):
            if isinstance(entry, Opened):
                found = Summary(id=id, opened=entry)
            found = found and found.after(entry)
    return replace(found, id=id) if found and found.opened.version == VERSION else None


def entries(id: str, offset: int = 0) -> Page:
    """The whole lines from that byte on, up to about `PAGE_BYTES` of them."""
    path, found, lines = folder_of(id) / Part.ENTRIES, [], []
    with suppress(*_UNREADABLE, OverflowError), path.open("rb") as file:
        file.seek(offset)
        lines = [line for line in file.readlines(PAGE_BYTES) if line.endswith(b"\n")]
    for line in lines:
        with suppress(*_UNREADABLE):
            found.append(_decoder.decode(line.strip(b"\0")))
    size = sum(map(len, lines))
    return Page(found, offset + size, size >= PAGE_BYTES)


def now(trail: Summary) -> Now:
    """Empty unless it is running."""
    with suppress(*_UNREADABLE):
        if trail.running:
            return msgspec.json.decode((folder_of(trail.id) / Part.NOW).read_bytes(), type=Now)
    return Now()


def work(id: str) -> Work:
    """It is read again only once the trail has grown."""
    path, size = folder_of(id) / Part.ENTRIES, 0
    with suppress(OSError):
        size = os.path.getsize(path)
    return _work(id, size)


def making_of(run: str, commit: str) -> Making | None:
    """`commit` is a record's full name. None if no trail on this machine tells of it."""
    makings = (work(each.id).commits.get(commit) for each in reversed(of_run(run)) if each.records)
    return next(filter(None, makings), None)


@lru_cache(_REMEMBERED_WORKS)
def _work(id: str, size: int) -> Work:
    agents: dict[int, Agent] = {}
    checks: dict[int, Check] = {}
    commits = {}
    for entry in _all_entries(id):
        match entry:
            case AgentStarted():
                agents[entry.agent] = Agent(entry)
            case AgentEnded() if entry.agent in agents:
                agents[entry.agent] = Agent(agents[entry.agent].started, entry)
            case CheckStarted():
                checks[entry.check] = Check(entry)
            case CheckEnded() if entry.check in checks:
                checks[entry.check] = Check(checks[entry.check].started, entry)
            case Recorded():
                by = tuple(agents[n] for n in entry.agents if n in agents)
                usage = sum((agent.ended.usage for agent in by if agent.ended), Spend())
                tried = tuple(checks[n] for n in entry.checks if n in checks)
                commits[entry.commit] = Making(id, by, tried, usage)
            case _:
                pass
    return Work(tuple(agents.values()), commits)


def _all_entries(id: str) -> Iterator[Entry]:
    page = Page([], 0, more=True)
    while page.more:
        yield from (page := entries(id, page.offset)).entries
