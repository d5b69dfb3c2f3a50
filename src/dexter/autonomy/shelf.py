"""Hiding ignored files from checks, so that none passes by what the commit does not hold."""

import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from dexter.system.files import replace_file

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


class Shelf:
    def __init__(self, top: Path, git_folder: Path) -> None:
        self._top, self._folder = top, git_folder / "dexter-shelf"
        self._list = self._folder / "entries.json"

    def hide(self, entries: Iterable[str]) -> None:
        if names := sorted(entry.rstrip("/") for entry in entries):
            replace_file(self._list, json.dumps(names).encode())
            for number, name in enumerate(names):
                shutil.move(self._top / name, self._folder / str(number))

    def put_back(self) -> None:
        """Also after a kill. What a check has made anew in the same place gives way."""
        if not self._list.exists():
            return
        for number, name in enumerate(json.loads(self._list.read_bytes())):
            kept, home = self._folder / str(number), self._top / name
            if os.path.lexists(kept) and home.parent.resolve().is_relative_to(self._top):
                if os.path.lexists(home):
                    shutil.move(home, self._folder / f"{number}-{os.urandom(4).hex()}")
                home.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(kept, home)
        shutil.rmtree(self._folder)
