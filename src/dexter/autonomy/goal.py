"""The goal that a user writes for a loop."""

import hashlib
from pathlib import Path

from msgspec import Struct

from dexter.system.errors import InputError
from dexter.system.files import read_user_text
from dexter.system.text import wording

NAME = "GOAL.md"
MAX_BYTES = 1024 * 1024


def file_in(folder: Path) -> Path | None:
    return next((p for p in sorted(folder.iterdir()) if p.name.lower() == NAME.lower()), None)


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
        return cls.read(path) if (path := file_in(folder)) else None

    @property
    def digest(self) -> str:
        return hashlib.sha256(wording(self.text).encode()).hexdigest()[:12]
