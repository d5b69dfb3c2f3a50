"""The goal that a user writes for a loop."""

import hashlib
from pathlib import Path

from msgspec import Struct

from dexter.system.errors import InputError
from dexter.system.files import read_user_text
from dexter.system.text import wording

MAX_BYTES = 1024 * 1024


class Goal(Struct, frozen=True):
    path: Path
    text: str

    @classmethod
    def read(cls, path: Path) -> "Goal":
        if not (text := read_user_text(path, MAX_BYTES).strip()):
            raise InputError(f"{path} is empty; write the goal in it.")
        return cls(path.parent.resolve() / path.name, text + "\n")

    @classmethod
    def in_folder(cls, folder: Path) -> "Goal | None":
        found = (path for path in sorted(folder.iterdir()) if path.name.lower() == "goal.md")
        return next(map(cls.read, found), None)

    @property
    def digest(self) -> str:
        return hashlib.sha256(wording(self.text).encode()).hexdigest()[:12]
