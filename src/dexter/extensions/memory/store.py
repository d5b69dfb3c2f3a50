"""The two memory files, and the record beside each of what Dexter last wrote there."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dexter.system.clock import iso_now
from dexter.system.documents import read_document
from dexter.system.errors import InputError, LaterVersion
from dexter.system.files import read_user_text, replace_file
from dexter.system.jsontext import JsonObject, encode
from dexter.system.locks import locked_path
from dexter.system.paths import agent_dir, memory_file, repository
from dexter.system.text import well_formed

Target = Literal["memory", "user"]
Origin = Literal["tool", "user"]
TARGETS: tuple[Target, ...] = ("memory", "user")
MAX_CHARS: dict[Target, int] = {"memory": 2200, "user": 1375}
MAX_FILE_BYTES = 1024 * 1024
VERSION = 1
_DELIMITER = re.compile(r"^[^\S\n]*+§[^\S\n]*+$", re.MULTILINE)


class Contents(Struct, frozen=True):
    entries: tuple[str, ...] = ()
    trusted: bool = True
    """False if something else has changed the file, until the user accepts that."""


class _Record(Struct, frozen=True):
    version: int = VERSION
    sha256: str = ""
    replacing: str = ""
    """The hash of the trusted content that a write in flight is about to replace."""


def split(text: str) -> tuple[str, ...]:
    return tuple(filter(None, (entry.strip() for entry in _DELIMITER.split(text))))


def joined(entries: Iterable[str]) -> str:
    return "\n§\n".join(entries)


class MemoryFile:
    """`memory` belongs to the repository of `cwd`, with all its worktrees, and `user` to all."""

    def __init__(self, target: Target, cwd: Path) -> None:
        self.target, self.max_chars, self._cwd = target, MAX_CHARS[target], cwd
        self.path = memory_file(target, cwd)
        self._record = self.path.with_suffix(".provenance.json")

    def read(self) -> Contents:
        """Raises `InputError` for a symlink, or for a file that is no text."""
        if not os.path.lexists(self.path):
            return Contents()
        with locked_path(self.path):
            return self._read()

    def change(self, edit: Callable[[Contents], Contents], origin: Origin) -> Contents:
        """Store what `edit` makes of the present contents. No other process comes in between."""
        with locked_path(self.path):
            before = self._read()
            if (after := edit(before)) == before:
                return after
            # The record vouches for both texts meanwhile, so a kill leaves nothing untrusted.
            fields: JsonObject = {"origin": origin, "timestamp": iso_now()}
            fields["sha256"] = _hash(after.entries) if after.trusted else ""
            self._note({**fields, "replacing": _hash(before.entries) if before.trusted else ""})
            replace_file(self.path, _serialised(after.entries))
            self._note({**fields, "replacing": ""})
            return after

    def _read(self) -> Contents:
        for path in (self._record, self.path, *self.path.parents):
            if path == agent_dir():
                break
            if path.is_symlink():
                raise InputError(f"{path} is a symlink, which memory never follows; remove it.")
        if self.path.exists() and not self.path.is_file():
            raise InputError(f"{self.path} is not a file; remove it.")
        try:
            record = read_document(self._record, _Record, VERSION)
        except LaterVersion:
            raise
        except InputError:  # a damaged record vouches for nothing
            record = _Record()
        entries = split(read_user_text(self.path, MAX_FILE_BYTES)) if self.path.exists() else ()
        return Contents(entries, not entries or _hash(entries) in (record.sha256, record.replacing))

    def _note(self, fields: JsonObject) -> None:
        record: JsonObject = {}
        with suppress(InputError):
            record = read_document(self._record, JsonObject)
        if self.target == "memory":
            record["project"] = well_formed(str(repository(self._cwd)))
        replace_file(self._record, encode({**record, "version": VERSION, **fields}) + b"\n")


def _serialised(entries: Sequence[str]) -> bytes:
    return f"{joined(entries)}\n".encode() if entries else b""


def _hash(entries: Sequence[str]) -> str:
    """Of the file as we would write it, so that saving it with other line endings is no change."""
    return hashlib.sha256(_serialised(entries)).hexdigest()
