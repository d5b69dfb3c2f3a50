"""Finding the build that a command is to resume."""

import re

from msgspec import Struct

from dexter.autonomy import records
from dexter.autonomy.build.events import LOOP, Event, Started
from dexter.autonomy.goal import Goal
from dexter.autonomy.records import Record
from dexter.autonomy.recovery_note import RecoveryNote
from dexter.autonomy.repository import Repository
from dexter.system.git_command import Git

_RUN = re.compile(r"\d{4}-\d\d-\d\d-[0-9a-f]{6}")
RESUMABLE = re.compile(rf"dex/{_RUN.pattern}|selected-(?!.*-aside-).*")


class Found(Struct, frozen=True):
    branch: str
    started: Record[Event]
    is_new: bool = False


async def history(git: Git, started: Record[Event], tip: str) -> list[Record[Event]]:
    later: list[Record[Event]] = await records.read(git, LOOP, Event, f"{started.commit}..{tip}")
    return [started, *(record for record in later if record.run == started.run)]


async def start_of(git: Git, tip: str) -> Record[Event] | None:
    """Of the latest build below that commit."""
    latest = ("-1", "--all-match", '--grep="type":"started"', tip)
    found: list[Record[Event]] = await records.read(git, LOOP, Event, *latest)
    good = (r for r in found if isinstance(r.event, Started) and _is_sound(r.run, r.event))
    return next(good, None)


async def resumable(
    repository: Repository, git: Git, current: str | None, folder: str, goal: Goal | None
) -> Found | None:
    """That of the `current` branch, else the newest for this goal and folder."""
    words = (
        "for-each-ref",
        "--sort=-committerdate",
        "--format=%(refname:lstrip=2)",
        "refs/heads/dex",
    )
    branches = [current or "", *(await git.text(*words)).split("\n")]
    for branch in filter(RESUMABLE.fullmatch, branches):
        tip = await RecoveryNote(repository, branch).trusted() or f"refs/heads/{branch}"
        if started := await start_of(git, tip):
            event = started.event
            assert isinstance(event, Started)
            same = event.folder == folder and (goal is None or goal.digest == event.goal)
            if same or branch == current:
                return Found(branch, started)
    return None


def _is_sound(run: str, event: Started) -> bool:
    """Both become parts of paths, and a clone's records are anybody's."""
    folder = event.folder
    inside = not folder or (
        folder.endswith("/") and not {"", "..", ".git"} & set(folder.split("/")[:-1])
    )
    return inside and bool(_RUN.fullmatch(run))
