"""The build with which `dexter build` would go on in a folder, and how it was last run."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy.build import finding, layout
from dexter.autonomy.build.position import Position
from dexter.autonomy.goal import Goal
from dexter.autonomy.repository import Repository
from dexter.autonomy.run_state import RunState
from dexter.autonomy.terms import Terms
from dexter.autonomy.timeline.branches import Branches, git_of
from dexter.autonomy.trail import reading
from dexter.autonomy.trail.state import Summary
from dexter.autonomy.trail.words import as_value, to_resume
from dexter.autonomy.vortex import log
from dexter.frontends.web.cleaning import cleaned, masker
from dexter.frontends.web.runs import recorded
from dexter.frontends.web.runs.spending import spent
from dexter.frontends.web.runs.versions import inside
from dexter.frontends.web.starting.choices import Choices, chosen_in
from dexter.guard.spend import Spend
from dexter.system.errors import InputError
from dexter.system.files import as_text
from dexter.system.paths import Place
from dexter.system.text import well_formed


class Earlier(Struct, frozen=True, kw_only=True):
    run: str
    branch: str
    folder: str
    """From the top of the checkout."""
    goal: str
    next: str | None
    """Its next step. None if it is finished."""
    choices: Choices
    flags: list[str]
    """Those of its last start that the form has no field for."""
    spend: Spend | None


async def earlier(folder: Path, goal: Goal | None) -> Earlier | None:
    git = git_of(repository := Repository.at(folder))
    current = (await Branches.of(repository)).current
    if not (found := await finding.resumable(repository, git, current, inside(folder), goal)):
        return None
    run = found.started.run
    records, features = await recorded.build_at(git, found.started, f"refs/heads/{found.branch}")
    position, facts = Position(records), RunState(repository, run).facts
    trail, terms = last_start(repository, run, found.branch), position.terms or Terms()
    choices, flags = chosen_in(to_resume(trail) if trail else ["build"])
    path = position.started.folder + layout.GOAL
    text = as_text(await log.committed(git, records[-1].commit, path), path)
    return Earlier(
        run=run,
        branch=found.branch,
        folder=position.started.folder,
        goal=cleaned(text.strip(), await masker()),
        next=position.next_step(features),
        choices=replace(
            choices,
            check=terms.check or choices.check,
            setup=terms.setup or choices.setup,
            max_cost=_plain(facts.caps.max_cost),
            max_tokens=_plain(facts.caps.max_tokens),
        ),
        flags=flags,
        spend=spent(str(Place.LEDGERS.path / facts.ledger)) if trail else None,
    )


def last_start(repository: Repository, run: str, branch: str | None) -> Summary | None:
    """On that branch, or else on any. One that was refused tells nothing of how the run went."""
    shared = well_formed(str(repository.shared))
    starts = [
        (trail.placed.branch == branch, trail.id, trail)
        for trail in reading.of_run(run)
        if trail.placed and trail.placed.repository == shared
        if trail.records or not (trail.closed and trail.closed.code == InputError.exit_code)
    ]
    return max(starts)[2] if starts else None


def _plain(number: float | None) -> str:
    return "" if number is None else as_value(number)
