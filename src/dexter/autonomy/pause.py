"""Stopping in a way that can be resumed, and the files by which a user asks for it."""

import asyncio
from pathlib import Path
from typing import Literal

from dexter.autonomy.repository import Repository
from dexter.autonomy.trail.folder import Part
from dexter.autonomy.trail.writing import current
from dexter.system.errors import LimitReached
from dexter.system.paths import Place


class Paused(LimitReached):
    """The same command goes on from here."""


class Capped(Paused):
    """It goes on only under a higher cap."""


class PausedByFile(Paused):
    """It goes on once the user has removed a pause file."""


def is_cap(error: BaseException) -> bool:
    return isinstance(error, Capped if isinstance(error, Paused) else LimitReached)


def how_it_stopped(error: BaseException) -> tuple[Literal["paused", "failed"], str]:
    """The status and the reason, for the report of a run that this has ended."""
    resumable = isinstance(error, LimitReached | asyncio.CancelledError)
    return "paused" if resumable else "failed", str(error).rstrip(".") or "It was interrupted"


def pause_file(repository: Repository | None = None) -> Path:
    """For one repository, or for all."""
    return repository.state / Place.PAUSE.path.name if repository else Place.PAUSE.path


def pause_files() -> list[Path]:
    """All that exist."""
    own = sorted(Place.LOOPS.path.glob(f"*/{Place.PAUSE.path.name}"))
    return [path for path in (pause_file(), *own) if path.exists()]


def check_not_paused(repository: Repository) -> None:
    if current().has(Part.PAUSE):
        raise Paused("It was paused, as you asked")
    for path, flag in ((pause_file(), " --all"), (pause_file(repository), "")):
        if path.exists():
            raise PausedByFile(
                f"{path} exists, so no loop runs; run `dexter keepalive resume{flag}`"
            )
