"""Where a project's goal is kept: in the agent folder, so that no repository can bring one."""

from pathlib import Path

from msgspec import Struct

from dexter.system.documents import read_document, update_document
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place, repository, repository_key
from dexter.system.text import well_formed

VERSION = 1


class _Stored(Struct, frozen=True):
    version: int = VERSION
    goal: str = ""


class Store:
    def __init__(self, cwd: Path) -> None:
        """The worktrees of a repository share one."""
        self._project = repository(cwd)
        self._path = Place.GOALS.path / f"{repository_key(cwd)}.json"

    def read(self) -> str:
        """Nothing if there is none."""
        stored = read_document(self._path, _Stored, VERSION)
        return well_formed(stored.goal).strip()

    def write(self, goal: str) -> None:
        def change(document: JsonObject) -> None:
            document.update(version=VERSION, project=well_formed(str(self._project)), goal=goal)

        update_document(self._path, change, VERSION)
