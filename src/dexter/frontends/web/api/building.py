"""The build form: what Start would do, and doing it."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from dexter.autonomy.budget import DEFAULT_DOLLARS, DEFAULT_TOKENS
from dexter.autonomy.goal import Goal
from dexter.autonomy.repository import Repository
from dexter.autonomy.timeline.branches import Branches
from dexter.autonomy.trail.entries import Resumed
from dexter.frontends.web.routing import Nothing, Where, get, post
from dexter.frontends.web.starting import goal_file, models
from dexter.frontends.web.starting.choices import Choices
from dexter.frontends.web.starting.earlier import Earlier, earlier
from dexter.frontends.web.starting.launch import at_work, launch, require_idle
from dexter.system.errors import InputError, LimitReached

_MOVED = "Another branch has been checked out meanwhile; load this page again. Your text is kept."


class Start(Struct, frozen=True, kw_only=True):
    goal: str
    seen: str | None = None
    """With `branch`, as the form was told."""
    branch: str | None = None
    choices: Choices = Choices()


class Resume(Struct, frozen=True):
    branch: str
    choices: Choices = Choices()


async def plan(where: Where, arguments: Nothing) -> object:
    folder = where.folder
    trail, branches = at_work(folder), await _branches(folder)
    return {
        "folder": str(folder),
        "trail": trail and trail.id,
        "hasRepository": branches is not None,
        "branch": _current(branches),
        "goal": goal_file.read(folder),
        "earlier": await _earlier(folder) if branches and not trail else None,
        "defaults": {"maxCost": DEFAULT_DOLLARS, "maxTokens": DEFAULT_TOKENS},
    }


async def _models(where: Where, arguments: Nothing) -> models.Offer:
    return await models.offer(where.folder)


async def start(where: Where, wanted: Start) -> object:
    """Always a new build, since that is what the form has said."""
    if _current(await _branches(folder := where.folder)) != wanted.branch:
        raise LimitReached(_MOVED)
    require_idle(folder)  # an agent's step would take the goal for its own work
    if where.demo:
        where.demo.require_unbuilt(folder)
    copy = goal_file.save(folder, wanted.goal, wanted.seen)
    trail = launch(["build", "--new", *wanted.choices.flags], folder)
    return {"trail": trail, "copy": copy and str(copy)}


async def resume(where: Where, wanted: Resume) -> object:
    require_idle(where.folder)
    if not (found := await _earlier(where.folder)) or found.branch != wanted.branch:
        raise LimitReached(_MOVED)
    cwd = where.repository.checkout / found.folder
    words = ["build", *wanted.choices.flags, *found.flags]
    return {"trail": launch(words, cwd, Resumed(found.run, found.branch))}


async def _branches(folder: Path) -> Branches | None:
    try:
        repository = Repository.at(folder)
    except InputError:
        return None
    return await Branches.of(repository)


def _current(branches: Branches | None) -> str | None:
    return branches.current if branches and branches.head else None


async def _earlier(folder: Path) -> Earlier | None:
    """A build whose records cannot be read must not keep another from being started."""
    file = goal_file.read(folder)
    goal = Goal(folder / file.name, file.text) if file.text.strip() else None
    with suppress(InputError, ValueError):
        return await earlier(folder, goal)
    return None


ROUTES = (
    get("build", Nothing, plan),
    get("build/models", Nothing, _models),
    post("build/start", Start, start),
    post("build/resume", Resume, resume),
)
