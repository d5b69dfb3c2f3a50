"""The folders that the page can show: where it was started, and wherever a loop has run."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from dexter.autonomy import status_log
from dexter.autonomy.repository import Repository
from dexter.system.errors import InputError

HERE = "here"


class Project(Struct, frozen=True):
    id: str
    folder: Path
    """The first may be in no repository yet."""


def projects(here: Path) -> list[Project]:
    """`here` first."""
    own = None
    with suppress(InputError):
        own = Repository.at(here).shared
    others = (r for r in status_log.repositories() if r.shared != own and os.path.isdir(r.checkout))
    found = (Project(repository.state.name, repository.checkout) for repository in others)
    return [Project(HERE, here), *sorted(found, key=lambda project: project.folder)]
