"""What is kept on disk about a worktree, so that any process can finish what its owner began."""

import hashlib
import os
import re
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dexter.guard.places import real
from dexter.guard.settings import SandboxSettings
from dexter.system import stored
from dexter.system.paths import Place

_NAME_CHARS = 40


class Record(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    repository: str
    branch: str
    base: str
    new_branch: bool
    """Only a branch that was made for the worktree is ever deleted."""
    sandbox: SandboxSettings | None
    state: Literal["disposable", "working", "kept"] = "disposable"
    """A worktree that is half made or half removed must not be taken for work."""
    copied: tuple[str, ...] = ()
    made: tuple[str, ...] = ()
    """The untracked files that set-up left. The name of a folder ends in a slash."""
    altered: dict[str, str] = {}
    """The tracked files that set-up changed, each with its `fingerprint`."""


class Closed(Struct, frozen=True):
    branch: str | None
    """None if it held nothing and was deleted."""
    notes: tuple[str, ...] = ()
    """Sentences on work that is not on that branch."""


class Slot(Struct, frozen=True):
    """The place of one branch's worktree. Whoever holds its lock owns it."""

    name: str

    @classmethod
    def of(cls, repository: Path, branch: str) -> "Slot":
        digest = hashlib.sha256(os.fsencode(f"{repository}\0{branch}")).hexdigest()[:8]
        return cls("-".join([*re.findall("[a-z0-9]+", branch.lower()[-_NAME_CHARS:]), digest]))

    @classmethod
    def all(cls) -> list["Slot"]:
        return [cls(path.stem) for path in Place.WORKTREES.path.glob("*.lock")]

    @property
    def folder(self) -> Path:
        return real(Place.WORKTREES.path) / self.name

    @property
    def lock(self) -> Path:
        return self.folder.with_suffix(".lock")

    @property
    def record(self) -> Path:
        return self.folder.with_suffix(".json")

    def read(self) -> Record | None:
        return stored.read(self.record, Record) if self.record.exists() else None

    def write(self, record: Record) -> None:
        stored.write(self.record, record)


def fingerprint(path: Path) -> str:
    if path.is_symlink():
        return f"link {os.readlink(path)}"
    if not path.is_file():
        return "none"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
