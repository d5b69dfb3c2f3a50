"""The settings file that a package command changes: the user's, or a trusted project's."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dexter.runtime.loading import find_project
from dexter.runtime.packages.listing import Package, in_scope
from dexter.runtime.packages.sources import Source, parse_source
from dexter.runtime.settings import Settings
from dexter.system.documents import read_document, update_document
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.paths import PROJECT_DIR, Place, agent_dir, project_folder, project_root


class Scope:
    def __init__(self, cwd: Path, local: bool, approve: bool | None) -> None:
        self._cwd, self._approve = cwd, approve
        self.project = (project_folder(cwd) or project_root(cwd) / PROJECT_DIR) if local else None
        self._base = self.project or agent_dir()
        self.file = self._base / Place.SETTINGS.value[0]
        self._trusted()

    def packages(self, warn: Callable[[str], None] = lambda said: None) -> list[Package]:
        self._trusted()
        return in_scope(read_document(self.file, Settings).packages, self.project, warn)

    def add(self, source: Source, text: str) -> None:
        """An entry for the same package keeps its place and its filters."""
        if source.kind == "path":
            relative = os.path.relpath(source.location, self._base.resolve())
            text = os.path.join(".", relative) if relative[:2] != ".." else relative
            text = text if self.project else source.location
        if any(package.entry.source == text for package in self.packages()):
            return

        def change(document: JsonObject) -> None:
            entries = document.setdefault("packages", [])
            place = next((n for n, e in enumerate(entries) if self._names(e, source)), None)
            if place is None:
                entries.append(text)
            elif isinstance(entries[place], dict):
                entries[place]["source"] = text
            else:
                entries[place] = text

        self._change(change, source)

    def drop(self, source: Source) -> None:
        def change(document: JsonObject) -> None:
            document["packages"] = [e for e in document["packages"] if not self._names(e, source)]

        self._change(change, source)

    def _names(self, entry: str | JsonObject, source: Source) -> bool:
        with suppress(InputError):
            text = entry if isinstance(entry, str) else entry["source"]
            return parse_source(text, self._base).identity == source.identity
        return False

    def _change(self, change: Callable[[JsonObject], None], source: Source) -> None:
        """A project stays trusted, if this change is the only one."""
        before = self._trusted()
        update_document(self.file, change)
        if before is None or not (trust := find_project(self._cwd, None).trust):
            return
        named = Path(source.location) if source.kind == "path" else self.file
        new = (name for name, digest in trust.files.items() if before.get(name) != digest)
        paths = (Path(os.path.normpath(trust.folder.parent / name)) for name in new)
        if all(path == self.file or path.is_relative_to(named) for path in paths):
            trust.decide(True)

    def _trusted(self) -> dict[str, str] | None:
        """The files that a lasting trust covers. Raises if the project may not be used."""
        if not self.project or self._approve:
            return None
        found = find_project(self._cwd, None)
        files = found.trust.files if found.trust else {}
        if self._approve is False or found.notice or (files and not found.folder):
            raise InputError(
                f"{self.project} is not trusted; accept it with /trust in the terminal UI, "
                "or for this command with --approve."
            )
        return files
