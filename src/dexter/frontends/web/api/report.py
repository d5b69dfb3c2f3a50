"""The home view's overview of all runs, and one run whole."""

from typing import Annotated

from msgspec import Meta, Struct, to_builtins
from msgspec.structs import replace

from dexter.frontends.web.cleaning import cleaned, masker
from dexter.frontends.web.routing import Named, Where, get
from dexter.frontends.web.runs.figures import figures
from dexter.frontends.web.runs.finding import Found, every_run, one_run
from dexter.frontends.web.runs.run import Run
from dexter.system.clock import epoch_ms

MAX_RUNS = 1000
"""In each list of one answer."""
MAX_DAYS = 3650
BRIEF_ITEMS = 3
"""Of a run's failures and of its warnings, in a list."""
_DAY_MS = 86_400_000
_Count = Annotated[int, Meta(ge=0, le=MAX_RUNS)]


class Overview(Struct, frozen=True):
    days: Annotated[int, Meta(ge=1, le=MAX_DAYS)] = 1
    """The figures are of the runs that were at work in so many."""
    open: _Count = 5
    """With `own` and `others`, how many of each list are wanted."""
    own: _Count = 10
    others: _Count = 5


async def overview(where: Where, wanted: Overview) -> object:
    """`open` are the runs that need a decision: questions first, and then this project's."""
    where.folder  # noqa: B018 - raises if the project is gone
    every, since = await every_run(where.here), epoch_ms() - wanted.days * _DAY_MS
    every.sort(key=lambda each: each.run.status not in ("running", "waiting"))
    own = [each for each in every if each.run.project == where.project]
    others = [each for each in every if each.run.project != where.project]
    open = [each for each in (*own, *others) if each.run.decisions]
    open.sort(key=lambda each: each.run.status != "waiting")
    runs = (each.run for each in every)
    recent = [run for run in runs if run.updated >= since or run.status in ("running", "waiting")]
    answer = {
        "figures": figures(recent),
        "open": await _first(open, wanted.open),
        "own": await _first(own, wanted.own),
        "others": await _first(others, wanted.others),
    }
    return cleaned(to_builtins(answer), await masker())


async def _first(found: list[Found], most: int) -> object:
    return {"total": len(found), "runs": [_brief(await each.titled()) for each in found[:most]]}


def _brief(run: Run) -> Run:
    failed = [replace(item, output=None) for item in run.items if item.outcome == "failed"]
    warnings = run.warnings[:BRIEF_ITEMS]
    if more := len(run.warnings) - len(warnings):
        warnings += (f"And {more:,} more.",)
    items = tuple(failed[:BRIEF_ITEMS])
    return replace(run, items=items, facts=(), warnings=warnings, scores=None, output=None)


async def _run(where: Where, wanted: Named) -> object:
    run = await one_run(where.here, wanted.id, where.project)
    return cleaned(to_builtins(run), await masker())


ROUTES = (get("report", Overview, overview), get("run", Named, _run))
