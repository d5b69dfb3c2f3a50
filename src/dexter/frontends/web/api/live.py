"""Following a run: the trails of its processes, and a build's stages."""

import asyncio
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, to_builtins
from msgspec.structs import replace

from dexter.autonomy.build import finding
from dexter.autonomy.repository import Repository
from dexter.autonomy.timeline.branches import git_of
from dexter.autonomy.trail import reading, steering
from dexter.autonomy.trail.entries import (
    AgentEnded,
    AgentStarted,
    CheckEnded,
    CheckStarted,
    Entry,
    Recorded,
    Told,
)
from dexter.autonomy.trail.state import Now
from dexter.frontends.web import stages, transcripts
from dexter.frontends.web.cleaning import cleaned, exact, masker, prose
from dexter.frontends.web.routing import Missing, Named, Where, get
from dexter.frontends.web.runs import recorded, versions
from dexter.frontends.web.runs.finding import one_run
from dexter.system.errors import DexterError


class Look(Struct, frozen=True):
    id: str
    offset: Annotated[int, Meta(ge=0)] | None = None
    """That of the last answer, or 0. Without it, no entries are given."""


async def trail(where: Where, wanted: Look) -> object:
    """It is asked whether it runs before its entries are read, so an ending comes with them all."""
    if not (found := reading.summary(wanted.id)):
        raise Missing("There is no such process; its trail may have been deleted.")
    page, closed, running = reading.Page([], 0), found.closed, found.running
    if wanted.offset is not None:
        page = await asyncio.to_thread(reading.entries, found.id, wanted.offset)
    error = cleaned(closed.error, await masker()) if closed else None
    ending = {"code": closed and closed.code, "error": error}
    return {
        "id": found.id,
        "loop": found.opened.loop,
        "hosted": found.opened.hosted,
        "placed": found.placed is not None,
        "run": versions.id_of(found),
        "askedTo": steering.asked_to(found),
        "questions": found.questions if running else (),
        "now": _readable(reading.now(found)),
        "ending": None if running else ending,
        "entries": list(filter(None, map(_shown, page.entries))),
        "offset": page.offset,
        "more": page.more,
    }


async def rows(where: Where, wanted: Named) -> object:
    """There are none for another kind, or if its records are gone or damaged, as the run says."""
    run = await one_run(where.here, wanted.id, where.project)
    if run.kind != "build" or not run.commit or not run.commit.isalnum():
        return {"rows": []}
    try:
        git = git_of(Repository.at(Path(run.folder)))
        started = await finding.start_of(git, run.commit)
        if not started or started.run != run.run:
            return {"rows": []}
        found = stages.rows(*await recorded.build_at(git, started, run.commit))
        return {"rows": cleaned(to_builtins(found), await masker())}
    except (DexterError, ValueError):
        return {"rows": []}


def _shown(entry: Entry) -> Entry | None:
    match entry:
        case AgentStarted():
            transcript = entry.transcript and transcripts.id_of(entry.transcript)
            return replace(entry, item=prose(entry.item), transcript=transcript)
        case CheckStarted():
            lacking = entry.should_fail_for and prose(entry.should_fail_for)
            command, item = exact(entry.command), prose(entry.item)
            return replace(entry, command=command, item=item, should_fail_for=lacking)
        case CheckEnded():
            return replace(entry, output=prose(entry.output))
        case Told():
            return replace(entry, text=prose(entry.text))
        case AgentEnded() | Recorded():
            return entry
        case _:
            return None


def _readable(now: Now) -> Now:
    agents = tuple(replace(agent, writing=prose(agent.writing)) for agent in now.agents)
    checks = tuple(replace(check, output=prose(check.output)) for check in now.checks)
    return Now(agents=agents, checks=checks)


ROUTES = (get("trail", Look, trail), get("run/stages", Named, rows))
