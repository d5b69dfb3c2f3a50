"""An open session: the tree in memory and its one writer on disk."""

import os
from pathlib import Path

from msgspec.structs import replace

from dexter.agent.session.entries import (
    SESSION_VERSION,
    AnyMessage,
    Compaction,
    CustomMessage,
    CustomMessageEntry,
    Entry,
    Header,
    MessageEntry,
)
from dexter.agent.session.store import read_entries, read_header
from dexter.agent.session.view import View
from dexter.system import jsontext
from dexter.system.clock import file_stamp, iso_now
from dexter.system.files import PRIVATE_FOLDER, replace_file
from dexter.system.journal import Journal, read_lines
from dexter.system.locks import try_lock
from dexter.system.text import well_formed


class SessionBusy(Exception):
    """Another process is writing this session."""


class SessionLog:
    def __init__(self, header: Header, path: Path | None) -> None:
        self.header = header
        self.path = path
        """None for a session that is kept only in memory."""
        self.entries: dict[str, Entry] = {}
        self.leaf: str | None = None
        self.view = View()
        self.damaged_lines = 0
        self._journal: Journal | None = None

    @classmethod
    def create(cls, cwd: Path, folder: Path | None, parent: Path | None = None) -> "SessionLog":
        """A new session. Its file appears with its first message."""
        digits = os.urandom(16).hex()
        uuid = f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-a{digits[17:20]}-{digits[20:]}"
        origin = well_formed(str(parent)) if parent else None
        header = Header(SESSION_VERSION, uuid, iso_now(), well_formed(str(cwd)), origin)
        return cls(header, folder and folder / f"{file_stamp(header.timestamp)}_{uuid}.jsonl")

    @classmethod
    def resume(cls, path: Path) -> "SessionLog":
        log = cls(read_header(path), path)
        log._open(path)
        log._load(path)
        return log

    @classmethod
    def fork(cls, source: Path, cwd: Path, folder: Path | None) -> "SessionLog":
        """A new session with a copy of every line of `source`, which stays untouched."""
        read_header(source)
        log = cls.create(cwd, folder, source)
        if log.path:
            log._create(log.path, list(read_lines(source))[1:])
        log._load(log.path or source)
        return log

    @property
    def saved(self) -> bool:
        return self.path is not None and self.path.exists()

    def branch(self) -> list[Entry]:
        """The entries from the root to the leaf."""
        path = []
        at = self.leaf
        while at is not None:
            path.append(self.entries[at])
            at = path[-1].parent_id
        return path[::-1]

    def add_message(self, message: AnyMessage) -> None:
        if isinstance(message, CustomMessage):
            fields = message.custom_type, message.content, message.display, message.details
            self.append(CustomMessageEntry(*fields))
        else:
            self.append(MessageEntry(message))

    def append(self, *drafts: Entry) -> None:
        """Add entries below the leaf, in one write. Their ids and times are filled in here."""
        entries: dict[str, Entry] = {}
        leaf, now = self.leaf, iso_now()
        for draft in drafts:
            while (id := os.urandom(4).hex()) in self.entries or id in entries:
                pass
            if isinstance(draft, Compaction) and not draft.first_kept_entry_id:
                draft = replace(draft, first_kept_entry_id=id)
            entries[id] = replace(draft, id=id, parent_id=leaf, timestamp=now)
            leaf = id
        if self._journal:
            self._journal.append(*entries.values())
        self.entries.update(entries)
        self.leaf = leaf
        self.view.extend(entries.values())
        if self.path and not self._journal and self.view.messages:
            self._create(self.path, [jsontext.encode(entry) for entry in self.entries.values()])

    def close(self) -> None:
        if self._journal:
            self._journal.close()
            self._journal = None

    def _create(self, path: Path, lines: list[bytes]) -> None:
        path.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        replace_file(path, b"\n".join([jsontext.encode(self.header), *lines, b""]))
        self._open(path)

    def _open(self, path: Path) -> None:
        journal = Journal(path)
        if not try_lock(journal.fd):
            journal.close()
            raise SessionBusy
        self._journal = journal

    def _load(self, path: Path) -> None:
        self.entries, self.damaged_lines = read_entries(path)
        self.leaf = next(reversed(self.entries), None)
        self.view = View(self.branch())
