"""Answering, pausing, stopping and resuming a run."""

from typing import Annotated

from msgspec import Meta, Struct

from dexter.autonomy.repository import Busy
from dexter.autonomy.trail import steering
from dexter.frontends.web.routing import Named, Where, post
from dexter.frontends.web.runs.finding import one_run
from dexter.frontends.web.starting import fanouts, resuming
from dexter.system.errors import InputError, LimitReached

MAX_CAPS = 8
MAX_CAP = 1e14


class Answer(Struct, frozen=True):
    id: str
    question: str
    text: str


class Resume(Struct, frozen=True):
    id: str
    branch: str | None = None
    """That of the version which the page shows."""
    caps: Annotated[dict[str, Annotated[float, Meta(le=MAX_CAP)]], Meta(max_length=MAX_CAPS)] = {}
    """Such as `maxCost`."""
    retry: bool = False


async def _answer(where: Where, given: Answer) -> object:
    steering.answer(given.id, given.question, given.text)
    return {}


async def _pause(where: Where, trail: Named) -> object:
    steering.pause(trail.id)
    return {}


async def _stop_trail(where: Where, trail: Named) -> object:
    steering.stop(trail.id)
    return {}


async def resume(where: Where, wanted: Resume) -> object:
    """Gives the new process's trail. A fanout has none."""
    run = await one_run(where.here, wanted.id, where.project)
    if run.status in ("running", "waiting"):
        raise Busy("That run is at work already.")
    if run.branch != wanted.branch:
        raise LimitReached(f"That version is gone, and the run is now on {run.branch}; look again.")
    for name, present in (("maxCost", run.max_cost), ("maxTokens", run.max_tokens)):
        if present is not None and name in wanted.caps and wanted.caps[name] <= present:
            raise InputError(f"The cap is {run.cap} already; name a higher one.")
    if run.kind == "fanout":
        await fanouts.resume(run.run, wanted.caps)
        return {"trail": None}
    if run.trails == (run.id,):
        raise InputError("It never got under way, so there is nothing to resume; start it again.")
    return {"trail": await resuming.resume(run, wanted.caps, wanted.retry)}


async def stop(where: Where, wanted: Named) -> object:
    run = await one_run(where.here, wanted.id, where.project)
    if run.trails:
        steering.stop(run.trails[-1])
    else:
        await fanouts.stop(run.run)
    return {}


ROUTES = (
    post("trail/answer", Answer, _answer),
    post("trail/pause", Named, _pause),
    post("trail/stop", Named, _stop_trail),
    post("run/resume", Resume, resume),
    post("run/stop", Named, stop),
)
