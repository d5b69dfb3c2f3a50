"""Keeping tool output small, and keeping the rest in a file."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from dexter.system.files import open_private, write_all
from dexter.system.paths import Place
from dexter.system.text import byte_length

MAX_RESULT_BYTES = 50 * 1024
MAX_RESULT_LINES = 2000
MIN_RESULT_BYTES = 1024
MAX_BATCH_BYTES = 400 * 1024
MAX_PROGRAM_BYTES = 4 * 1024 * 1024
"""Of one result that goes to a program, and so costs no context."""
NOTE_BYTES = 512
"""Room that a tool may use beyond its budget to say what it left out."""
NOTE_LINES = 10
SPILL_KEEP_SECONDS = 7 * 24 * 3600
SPILL_KEEP_BYTES = 1024 * 1024 * 1024
SPILL_NAME = re.compile(r"output-[0-9a-f]{12}\.txt")
_HEAD_SHARE = 4
"""A quarter goes to the start of the output. Errors and totals come at its end."""


def result_budget(window_tokens: int, calls: int) -> int:
    """Bytes for each result of a batch. A byte for each token is about a quarter of the window."""
    return min(MAX_RESULT_BYTES, result_room(window_tokens, calls))


def result_room(window_tokens: int, calls: int) -> int:
    """The same, for a call that gives several results."""
    return max(MIN_RESULT_BYTES, min(window_tokens, MAX_BATCH_BYTES) // max(calls, 1))


def line_budget(max_bytes: int) -> int:
    """Only a program gets more bytes than a model may, and it takes any number of lines."""
    return MAX_RESULT_LINES if max_bytes <= MAX_RESULT_BYTES else max_bytes


def fits(text: str, max_bytes: int, max_lines: int = MAX_RESULT_LINES) -> bool:
    return byte_length(text) <= max_bytes and text.count("\n") <= max_lines


def ends(start: str, end: str, max_bytes: int, note: str, max_lines: int = MAX_RESULT_LINES) -> str:
    """The first lines of `start` and the last lines of `end`, around a note."""
    head_bytes, head_lines = max_bytes // _HEAD_SHARE, max_lines // _HEAD_SHARE
    tail_bytes, tail_lines = max_bytes - head_bytes, max_lines - head_lines
    head = start[:head_bytes].encode()[:head_bytes].decode(errors="ignore")
    tail = end[-tail_bytes:].encode()[-tail_bytes:].decode(errors="ignore")
    # A cut moves to a line break, unless that would lose most of what there is to show.
    if head != start and (at := head.rfind("\n")) > len(head) // 2:
        head = head[:at]
    if tail != end and 0 <= (at := tail.find("\n")) < len(tail) // 2:
        tail = tail[at + 1 :]
    first, last = head.split("\n")[:head_lines], tail.split("\n")[-tail_lines:]
    return "\n".join([*first, f"[… {note} …]", *last])


def capped(text: str, max_bytes: int, parts: int | None = None) -> str:
    """The text if it fits, else its two ends and the path of the whole. For `parts`, see
    `ToolOutput`."""
    max_lines = max_bytes if parts else MAX_RESULT_LINES
    if fits(text, max_bytes + NOTE_BYTES * (parts or 1), max_lines + NOTE_LINES):
        return text
    spill = Spill()
    spill.write(text.encode())
    return ends(text, text, max_bytes, spill.close(), max_lines)


def too_large(what: str, max_bytes: int) -> str:
    """For a program, which would take a part for the whole."""
    return f"{what} is over the {max_bytes >> 20} MB that a program can take; ask for less."


class Spill:
    """A file for output that the context has no room for. A full disk loses only the file."""

    def __init__(self) -> None:
        self.path = Place.SPILL.path / f"output-{os.urandom(6).hex()}.txt"
        self._size = 0
        self._fd: int | None = None
        self.failure: str | None = None
        _remove_old_files(Place.SPILL.path)

    def write(self, data: bytes) -> None:
        self._size += len(data)
        if self.failure is None:
            try:
                if self._fd is None:
                    self._fd = open_private(self.path, os.O_WRONLY)
                write_all(self._fd, data)
            except OSError as error:
                self.failure = error.strerror

    def close(self) -> str:
        """Returns a note that tells the model where the output is."""
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None
        where = f"could not be saved ({self.failure})" if self.failure else f"is in {self.path}"
        return f"the middle is left out; the whole output, {self._size} bytes, {where}"


def _remove_old_files(folder: Path) -> None:
    with suppress(OSError):
        files = sorted(
            ((path.stat(), path) for path in folder.iterdir()), key=lambda f: -f[0].st_mtime
        )
        total = 0
        for status, path in files:
            total += status.st_size
            if total > SPILL_KEEP_BYTES or time.time() - status.st_mtime > SPILL_KEEP_SECONDS:
                path.unlink()
