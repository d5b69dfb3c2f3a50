"""One checkout's index, in SQLite. It holds words and line numbers, and no excerpts."""

import hashlib
import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, structs

from dexter.extensions.kit.trove.pieces import Piece
from dexter.extensions.kit.trove.words import spaced
from dexter.system.files import open_private
from dexter.system.paths import Place

VERSION = 1
"""Raise it when the tables, the pieces or the words change."""
_TOKENS = "content='', tokenize='porter unicode61 remove_diacritics 2'"
_TABLES = f"""
PRAGMA temp_store = MEMORY;
BEGIN;
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY, path TEXT UNIQUE, stamp TEXT, digest BLOB
);
CREATE TABLE IF NOT EXISTS pieces (
    id INTEGER PRIMARY KEY, file INT, first INT, last INT, title TEXT, defines TEXT, refs TEXT
);
CREATE TABLE IF NOT EXISTS bodies (piece INTEGER PRIMARY KEY, words TEXT);
CREATE INDEX IF NOT EXISTS by_file ON pieces (file);
CREATE INDEX IF NOT EXISTS by_name ON pieces (defines, file);
CREATE VIRTUAL TABLE IF NOT EXISTS file_words USING fts5(path, titles, body, {_TOKENS});
CREATE VIRTUAL TABLE IF NOT EXISTS piece_words USING fts5(title, body, {_TOKENS});
CREATE TEMP TABLE IF NOT EXISTS chosen (piece INTEGER PRIMARY KEY);
COMMIT;
"""
_FILE_WEIGHTS, _PIECE_WEIGHTS = "8, 3, 1", "3, 1"
"""Of a word in each column."""
_STEPS_BETWEEN_CHECKS = 100_000
_AMONG = "IN (SELECT value FROM json_each(?))"
_PASSAGES = """
SELECT pieces.id, path, first, last, title, defines, refs FROM pieces JOIN files ON file = files.id
"""


class Version(Struct, frozen=True):
    """Of a file."""

    stamp: str
    digest: bytes


class Passage(Struct, frozen=True):
    """A stored piece."""

    id: int
    path: str
    first: int
    last: int
    title: str
    defines: str
    references: str


def location(root: Path) -> Path:
    key = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
    return Place.TROVE.path / f"{key}.v{VERSION}.sqlite"


def forget_lost_checkouts(folder: Path) -> None:
    """Worktrees come and go. Beside each index is a link to its checkout."""
    for link in folder.glob("*.checkout"):
        if not link.exists():
            for path in folder.glob(f"{link.name.partition('.')[0]}.*"):
                path.unlink(missing_ok=True)


class Index:
    """Any thread may use it, one at a time. Once `stop` is set, long work ends with an error."""

    def __init__(self, root: Path, stop: threading.Event) -> None:
        path = location(root)
        os.close(open_private(path, os.O_RDWR))
        with suppress(FileExistsError):
            path.with_suffix(".checkout").symlink_to(root)
            forget_lost_checkouts(path.parent)
        self._db = sqlite3.connect(path, check_same_thread=False)
        self._db.set_progress_handler(stop.is_set, _STEPS_BETWEEN_CHECKS)
        self.close = self._db.close

    def versions(self) -> dict[str, Version]:
        """Call this first: it makes the tables."""
        self._db.executescript(_TABLES)
        rows = self._db.execute("SELECT path, stamp, digest FROM files")
        return {path: Version(stamp, digest) for path, stamp, digest in rows}

    def store(self, versions: Mapping[str, Version], pieces: Mapping[str, Sequence[Piece]]) -> None:
        """All or nothing. A file that `pieces` does not name keeps those that it has."""
        with self._db as db:
            for path, version in versions.items():
                row = (*structs.astuple(version), path)
                if path in pieces:
                    self._remove(path)
                    added = db.execute(
                        "INSERT INTO files (stamp, digest, path) VALUES (?,?,?)", row
                    )
                    self._add(added.lastrowid, path, pieces[path])
                else:
                    db.execute("UPDATE files SET stamp = ?, digest = ? WHERE path = ?", row)

    def remove(self, paths: Iterable[str]) -> None:
        with self._db:
            for path in paths:
                self._remove(path)

    def paths(self) -> dict[int, str]:
        return dict(self._db.execute("SELECT id, path FROM files"))

    def files_with(self, word: str) -> list[tuple[int, float]]:
        """Their ids and BM25 scores."""
        rows = f"SELECT rowid, -bm25(file_words, {_FILE_WEIGHTS}) FROM file_words(?)"
        return self._db.execute(rows, [_literal(word)]).fetchall()

    def choose(self, pieces: Iterable[int]) -> None:
        with self._db as db:
            db.execute("DELETE FROM chosen")
            db.execute("INSERT INTO chosen SELECT value FROM json_each(?)", [json.dumps([*pieces])])

    def chosen_with(self, word: str) -> list[tuple[int, float]]:
        """The ids and BM25 scores of those chosen pieces that have it."""
        rows = f"SELECT rowid, -bm25(piece_words, {_PIECE_WEIGHTS}) FROM piece_words(?)"
        # Without the plus, SQLite would run the whole search again for each chosen piece.
        return self._db.execute(f"{rows} WHERE +rowid IN chosen", [_literal(word)]).fetchall()

    def passages_of(self, paths: Iterable[str]) -> list[Passage]:
        return list(self._passages(f"WHERE path {_AMONG}", json.dumps([*paths])))

    def definitions_of(self, names: Iterable[str]) -> list[Passage]:
        return list(self._passages(f"WHERE defines {_AMONG}", json.dumps([*names])))

    def every_passage(self) -> Iterator[Passage]:
        return self._passages("")

    def _passages(self, condition: str, *values: str) -> Iterator[Passage]:
        return (Passage(*row) for row in self._db.execute(f"{_PASSAGES} {condition}", values))

    def _add(self, file: int | None, path: str, pieces: Sequence[Piece]) -> None:
        db = self._db
        for piece in pieces:
            row = (file, piece.first, piece.last, piece.title, piece.defines, piece.references)
            added = db.execute("INSERT INTO pieces VALUES (NULL,?,?,?,?,?,?)", row)
            db.execute("INSERT INTO bodies VALUES (?,?)", (added.lastrowid, piece.words))
        self._post(file, path, None)

    def _remove(self, path: str) -> None:
        db = self._db
        for (file,) in db.execute(
            "DELETE FROM files WHERE path = ? RETURNING id", [path]
        ).fetchall():
            self._post(file, path, "delete")
            db.execute(
                "DELETE FROM bodies WHERE piece IN (SELECT id FROM pieces WHERE file = ?)", [file]
            )
            db.execute("DELETE FROM pieces WHERE file = ?", [file])

    def _post(self, file: int | None, path: str, command: str | None) -> None:
        """The full-text tables keep no text, so to delete a row they need what was inserted."""
        db = self._db
        stored = (
            "SELECT id, title, words FROM pieces JOIN bodies ON piece = id "
            "WHERE file = ? ORDER BY id"
        )
        rows = [(n, spaced(title), words) for n, title, words in db.execute(stored, [file])]
        if not rows:
            return
        db.executemany(
            "INSERT INTO piece_words (piece_words, rowid, title, body) VALUES (?,?,?,?)",
            ((command, *row) for row in rows),
        )
        _, titles, bodies = zip(*rows, strict=True)
        db.execute(
            "INSERT INTO file_words (file_words, rowid, path, titles, body) VALUES (?,?,?,?,?)",
            (command, file, spaced(path), " ".join(dict.fromkeys(titles)), " ".join(bodies)),
        )


def _literal(word: str) -> str:
    """In quotes, nothing is FTS5's syntax."""
    return '"{}"'.format(word.replace('"', '""'))
