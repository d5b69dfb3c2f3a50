"""Protecting files that git ignores, and so could not restore."""

import filecmp
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from dexter.system.aside import direct


class ProtectedCopies:
    def __init__(self, folder: Path, top: Path) -> None:
        """`folder` is out of agents' reach."""
        self._folder, self._top = folder, top

    def take(self, paths: Iterable[str]) -> None:
        self.drop()
        for path in paths:
            if (source := self._top / path).is_file() and source.resolve() == source:
                (self._folder / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, self._folder / path)

    def drop(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def altered(self) -> list[str]:
        copies = (copy for copy in self._folder.rglob("*") if copy.is_file())
        paths = (str(copy.relative_to(self._folder)) for copy in copies)
        return sorted(path for path in paths if not self._intact(path))

    def put_back(self, path: str) -> None:
        """Once nothing is in its way."""
        (self._top / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(self._folder / path, self._top / path)

    def _intact(self, path: str) -> bool:
        file = self._top / path
        filecmp.clear_cache()
        plain = direct(self._top, path) and file.is_file() and not os.path.islink(file)
        return plain and filecmp.cmp(file, self._folder / path, shallow=False)
