"""Whether the user has accepted what a project's `.dexter` folder would run or set."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from dexter.system.documents import read_document, update_document
from dexter.system.errors import InputError
from dexter.system.files import read_user_bytes
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place
from dexter.system.text import well_formed

VERSION = 1
MAX_FILES = 2000
MAX_BYTES = 64 * 1024 * 1024


class _Decision(Struct, frozen=True):
    trusted: bool
    files: dict[str, str]


class _Store(Struct, frozen=True):
    projects: dict[str, _Decision] = {}


class Trust:
    """Of one folder as it is now. A decision holds only for the content that it was made on."""

    def __init__(self, folder: Path, paths: Iterable[Path]) -> None:
        self.folder, self._key = folder, well_formed(str(folder))
        self.files = _digests(folder, paths)
        before = read_document(Place.TRUST.path, _Store, VERSION).projects.get(self._key)
        self.decision = before.trusted if before and before.files == self.files else None
        known = before.files if before and before.trusted else self.files
        names = sorted(known.keys() | self.files)
        self.changed = [name for name in names if known.get(name) != self.files.get(name)]
        """The files that differ from those that were trusted."""

    def decide(self, trusted: bool) -> None:
        def change(document: JsonObject) -> None:
            document.setdefault("version", VERSION)
            entry = document.setdefault("projects", {}).setdefault(self._key, {})
            entry.update(trusted=trusted, files=self.files)

        update_document(Place.TRUST.path, change, VERSION)
        self.decision = trusted


def _digests(folder: Path, paths: Iterable[Path]) -> dict[str, str]:
    digests, left = {}, MAX_BYTES
    for count, file in enumerate(entry for path in paths for entry in _entries(path)):
        status = file.stat() if file.exists() else None
        size = status.st_size if status and stat.S_ISREG(status.st_mode) else None
        if count >= MAX_FILES or (left := left - (size or 0)) < 0:
            limits = f"{MAX_FILES} files or {MAX_BYTES >> 20} MB"
            raise InputError(f"it names more than {limits}, which is too much to check")
        if size is not None:
            name = well_formed(os.path.relpath(file, folder.parent))
            digests[name] = hashlib.sha256(read_user_bytes(file, MAX_BYTES)).hexdigest()
    return digests


def _entries(path: Path) -> Iterator[Path]:
    """Through links, as the loader goes. Folders count, so that a loop of them ends."""
    yield path
    for parent, folders, files in os.walk(path, followlinks=True):
        yield from (Path(parent, name) for name in (*folders, *files) if name != ".DS_Store")
