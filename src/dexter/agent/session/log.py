"""An open session: the tree in memory and its one writer on disk."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from dexter.agent.session.entries import (
    MOVED,
    SESSION_VERSION,
    AnyMessage,
    Compaction,
    Custom,
    CustomMessage,
    CustomMessageEntry,
    Entry,
    Header,
    Label,
    MessageEntry,
    ModelChange,
    ThinkingLevelChange,
)
from dexter.agent.session.store import read_entries, read_header
from dexter.agent.session.view import View
from dexter.system import jsontext
from dexter.system.clock import file_stamp, iso_now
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
        self._unwritten = [jsontext.encode(header)]
        """The lines of a file that does not exist yet."""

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
        log._journal = journal = Journal(path)
        if not try_lock(journal.fd):
            journal.close()
            raise SessionBusy
        log._load(islice(read_lines(path), 1, None))
        return log

    @classmethod
    def fork(cls, source: Path, cwd: Path, folder: Path | None) -> "SessionLog":
        """A new session that starts with every line of `source`, which stays untouched."""
        read_header(source)
        log = cls.create(cwd, folder, source)
        lines = list(read_lines(source))[1:]
        log._load(lines)
        if log.path:
            log._unwritten += lines
        return log

    @property
    def saved(self) -> bool:
        return self.path is not None and self.path.exists()

    def branch(self) -> list[Entry]:
        """The entries from the root to the leaf."""
        return list(self.back_from(self.leaf))[::-1]

    def back_from(self, id: str | None) -> Iterator[Entry]:
        """That entry, then each above it up to the root."""
        while id is not None:
            yield (entry := self.entries[id])
            id = entry.parent_id

    def labels(self) -> dict[str, str]:
        """By the id of the entry that each marks."""
        marks = {e.target_id: e.label for e in self.entries.values() if isinstance(e, Label)}
        return {id: label for id, label in marks.items() if label}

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
        elif self.path:
            lines = [*self._unwritten, *map(jsontext.encode, entries.values())]
            if all(isinstance(draft, ModelChange | ThinkingLevelChange) for draft in drafts):
                self._unwritten = lines
            else:
                self._journal, self._unwritten = _publish(self.path, lines), []
        self.entries.update(entries)
        self.leaf = leaf
        self.view.extend(entries.values())

    def move(self, leaf: str | None) -> None:
        """Start a branch below another entry. A file's leaf is its last entry, so one is added."""
        before = self.leaf, self.view
        self.leaf = leaf
        self.view = View(self.branch())
        try:
            self.append(Custom(MOVED))
        except BaseException:
            self.leaf, self.view = before
            raise

    def close(self) -> None:
        if self._journal:
            self._journal.close()

    def _load(self, lines: Iterable[bytes]) -> None:
        self.entries, self.damaged_lines = read_entries(lines)
        self.leaf = next(reversed(self.entries), None)
        self.view = View(self.branch())


def _publish(path: Path, lines: list[bytes]) -> Journal:
    """The file gets its name only once it is whole and locked, so no `-c` can slip in before."""
    journal = Journal(path.with_suffix(".tmp"))
    try:
        try_lock(journal.fd)
        journal.append_lines(lines)
        journal.rename(path)
    except BaseException:
        journal.close()
        journal.path.unlink(missing_ok=True)
        raise
    return journal
