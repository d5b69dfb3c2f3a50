"""The files of one trail."""

import os
import re
from enum import StrEnum
from pathlib import Path

from dexter.system.clock import epoch_ms
from dexter.system.errors import InputError
from dexter.system.paths import Place
from dexter.system.text import one_line

_ID = re.compile(r"[0-9]{13}-[0-9a-f]{6}")


class Part(StrEnum):
    ENTRIES = "entries.jsonl"
    SUMMARY = "summary.json"
    """Made from the entries, which are read instead if it is damaged."""
    NOW = "now.json"
    PAUSE = "pause"
    STOP = "stop"


def new_id() -> str:
    return f"{epoch_ms():013}-{os.urandom(3).hex()}"


def ids() -> list[str]:
    """The oldest first."""
    try:
        return sorted(filter(_ID.fullmatch, os.listdir(Place.TRAILS.path)))
    except OSError:
        return []


def folder_of(id: str) -> Path:
    """Raises `InputError` for what is no id, so that it is safe with anyone's text."""
    if not _ID.fullmatch(id):
        raise InputError(f"{one_line(id, 40)!r} is not the id of a trail.")
    return Place.TRAILS.path / id


def answer_file(id: str, question: str) -> Path:
    return folder_of(id) / f"answer-{question}"
