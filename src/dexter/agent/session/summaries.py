"""What a list of sessions shows of each, found without loading any."""

import itertools
import mmap
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from dexter.agent.session.entries import Header, MessageEntry, SessionInfo
from dexter.agent.session.store import read_entries, sessions_of
from dexter.ai.messages import UserMessage
from dexter.system.journal import read_lines

MAX_LISTED = 500
_OPENING_LINES = 200
"""Each change of model or thinking level before the first prompt takes a line."""
_NAMING = b'"session_info"'


class Summary(Struct, frozen=True):
    path: Path
    modified: float
    name: str
    first: UserMessage | None
    forked: bool


def summaries(cwd: Path, folder: Path | None) -> list[Summary]:
    """The directory's sessions, newest first."""
    found = []
    for path, header in itertools.islice(sessions_of(cwd, folder), MAX_LISTED):
        with suppress(OSError, ValueError):
            found.append(summary_of(path, header))
    return found


def summary_of(path: Path, header: Header) -> Summary:
    modified, forked = path.stat().st_mtime, bool(header.parent_session)
    return Summary(path, modified, _name(path), first_prompt(path), forked)


def first_prompt(path: Path) -> UserMessage | None:
    for line in itertools.islice(read_lines(path), 1, _OPENING_LINES):
        for entry in read_entries([line])[0].values():
            if isinstance(entry, MessageEntry) and isinstance(entry.message, UserMessage):
                return entry.message
    return None


def _name(path: Path) -> str:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        end = len(data)
        while (at := data.rfind(_NAMING, 0, end)) >= 0:
            data.seek(end := data.rfind(b"\n", 0, at) + 1)
            for entry in read_entries([data.readline()])[0].values():
                if isinstance(entry, SessionInfo):
                    return entry.name or ""
    return ""
