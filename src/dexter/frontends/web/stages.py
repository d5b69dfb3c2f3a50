"""A build's stages as rows, by its records in git."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from dexter.autonomy.build import events
from dexter.autonomy.build.events import ONCE, STAGES, Event
from dexter.autonomy.build.manifest import Feature
from dexter.autonomy.build.position import Effort, Position
from dexter.autonomy.records import Record

State = Literal["done", "current", "failed", "pending"]
_OF_A_FEATURE = STAGES[STAGES.index("specify") :]


class Cell(Struct, frozen=True):
    stage: str
    state: State
    """`current` is the next to be done, also while nothing runs."""
    commit: str | None = None
    """Its latest record."""
    note: str = ""


class Row(Struct, frozen=True):
    id: str
    """The feature's. The opening stages have none."""
    title: str
    cells: list[Cell]
    note: str = ""


def rows(records: Sequence[Record[Event]], features: Sequence[Feature]) -> list[Row]:
    position = Position(records)
    opening = Row("", "Getting ready", _opening(position, records))
    return [opening, *(_row(position, feature) for feature in features)]


def _opening(position: Position, records: Sequence[Record[Event]]) -> list[Cell]:
    commits, last = _commits(records), records[-1].event
    states: dict[str, State] = dict.fromkeys(position.once, "pending")
    if position.once:
        given_up = isinstance(last, events.Failed) and last.final
        states[position.once[0]] = "failed" if given_up else "current"
    notes = dict.fromkeys(position.once[:1], _try(position))
    return [Cell(s, states.get(s, "done"), commits.get(s), notes.get(s, "")) for s in ONCE]


def _row(position: Position, feature: Feature) -> Row:
    if not (effort := position.effort_on(feature)):
        return Row(feature.id, feature.title, [Cell(stage, "pending") for stage in _OF_A_FEATURE])
    states, commits = _states(effort), _commits(effort.records)
    doing = _doing(effort) or _try(position)
    cells = [
        Cell(stage, state, commits.get(stage), doing if state == "current" else "")
        for stage, state in states.items()
    ]
    notes = {"aside": "Set aside", "gap_analysis": "Deciding whether to plan again"}
    return Row(feature.id, feature.title, cells, notes.get(effort.step, ""))


def _states(effort: Effort) -> dict[str, State]:
    trouble, last = effort.trouble, effort.records[-1].event if effort.records else None
    if effort.step == "built":
        learnt: State = "failed" if isinstance(last, events.Failed) else "done"
        return _until("learnings", learnt)
    if effort.step == "fix":
        return _until("implement", "current") | {"verify": "failed"}
    if effort.step in _OF_A_FEATURE:
        return _until(effort.step, "current")
    if isinstance(trouble, events.Failed) and trouble.stage in _OF_A_FEATURE:
        return _until(trouble.stage, "failed")
    if trouble:
        return _until("implement" if effort.interrupted == "implement" else "verify", "failed")
    done = _commits(effort.records)
    return {stage: "done" if stage in done else "pending" for stage in _OF_A_FEATURE}


def _until(stage: str, state: State) -> dict[str, State]:
    states: dict[str, State] = {}
    for each in _OF_A_FEATURE:
        states[each] = state if each == stage else "pending" if stage in states else "done"
    return states


def _doing(effort: Effort) -> str:
    if effort.step == "fix":
        return f"fix {effort.fixes + 1}"
    phased = effort.step == "implement" and len(effort.phases) > 1
    return f"{effort.phases_done + 1} of {len(effort.phases)}" if phased else ""


def _try(position: Position) -> str:
    return f"try {len(position.failures) + 1}" if position.failures else ""


def _commits(records: Sequence[Record[Event]]) -> dict[str, str]:
    commits: dict[str, str] = {}
    for record in records:
        match event := record.event:
            case events.Completed() | events.Failed():
                commits[event.stage] = record.commit
            case events.PhaseDone() | events.Fixed():
                commits["implement"] = record.commit
            case events.Rejected():
                commits["verify"] = record.commit
            case _:
                pass
    return commits
