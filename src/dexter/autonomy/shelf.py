"""Hiding ignored files from checks, so that none passes by what the commit does not hold."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dexter.autonomy.repository import Repository
from dexter.system import stored
from dexter.system.aside import obstacles, put_aside

# Dependencies, caches and editors' state.
_NEVER_HIDDEN = frozenset(
    [
        "node_modules",
        ".venv",
        "venv",
        ".tox",
        ".nox",
        "target",
        "vendor",
        ".bundle",
        ".gradle",
        "deps",
        "_build",
        ".build",
        "Pods",
        ".yarn",
        ".pnpm-store",
        ".dart_tool",
        ".terraform",
        ".mypy_cache",
        ".ruff_cache",
        ".cache",
        ".idea",
        ".vscode",
    ]
)


def may_stay(entry: str) -> bool:
    parts = entry.rstrip("/").split("/")
    return any(part in _NEVER_HIDDEN or part.endswith(".egg-info") for part in parts)


class _Hidden(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    folder: Path
    names: list[str]
    """Each lies in the folder under its number."""


class Shelf:
    def __init__(self, top: Path, git_folder: Path) -> None:
        """The files stay on their own disk. The list of them is where no agent can write, or it
        could have a file of its own put anywhere."""
        self._top, self._git_folder = top, git_folder
        name = hashlib.sha256(os.fsencode(top)).hexdigest()[:12]
        self._list = Repository.at(top).state / f"shelf-{name}.json"

    def hide(self, entries: Iterable[str]) -> None:
        if names := sorted(entry.rstrip("/") for entry in entries):
            folder = self._git_folder / f"dexter-shelf-{os.urandom(8).hex()}"
            stored.write(self._list, _Hidden(folder=folder, names=names))
            folder.mkdir()
            for number, name in enumerate(names):
                shutil.move(self._top / name, folder / str(number))

    def put_back(self) -> None:
        """Also after a kill. What a check has made anew in the same place gives way."""
        if not self._list.exists():
            return
        hidden = stored.read(self._list, _Hidden)
        if (folder := hidden.folder).is_dir() and not folder.is_symlink():
            for number, name in enumerate(hidden.names):
                if os.path.lexists(kept := folder / str(number)):
                    self._make_room(name, folder)
                    shutil.move(kept, self._top / name)
            shutil.rmtree(folder, ignore_errors=True)
        self._list.unlink()

    def _make_room(self, name: str, folder: Path) -> None:
        for obstacle in obstacles(self._top, name):
            if obstacle == name:
                shutil.move(self._top / name, folder / os.urandom(8).hex())
            else:
                put_aside(self._top, [obstacle], self._git_folder)
        (self._top / name).parent.mkdir(parents=True, exist_ok=True)
