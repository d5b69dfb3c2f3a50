"""Stretches of a session's file, found by byte offset. The file may be growing."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dexter.agent.session.entries import Entry
from dexter.agent.session.store import read_entries, read_header
from dexter.system.errors import InputError

MAX_LINES = 6000
MAX_BYTES = 32 << 20
"""With `MAX_LINES`, the most that one stretch holds. A longer line is not read."""


class Lines:
    """Only whole ones count: the last may still be being written."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self.first = data.find(b"\n") + 1
        """Where the header ends."""
        self.end = data.rfind(b"\n") + 1

    def start_of(self, offset: int) -> int:
        """Of the line that holds this byte."""
        return max(self._data.rfind(b"\n", 0, min(offset, self.end)) + 1, self.first)

    def before(self, end: int, share: float = 1) -> int:
        """Where the stretch starts that ends at `end`."""
        start = end
        for _ in range(int(MAX_LINES * share)):
            earlier = self.start_of(max(start - 1, 0))
            if earlier == start or (start < end and end - earlier > MAX_BYTES * share):
                break
            start = earlier
        return start

    def stretch(self, start: int) -> Iterator[tuple[int, int]]:
        """The start and end of each line."""
        at = start
        for _ in range(MAX_LINES):
            end = self._data.find(b"\n", at, self.end) + 1
            if not end or (at > start and not self.fits(start, end)):
                return
            yield at, end
            at = end

    def fits(self, start: int, end: int) -> bool:
        return end - start <= MAX_BYTES

    def text(self, start: int, end: int) -> bytes:
        return self._data[start:end]

    def entry(self, start: int, end: int) -> Entry | None:
        """None if the line is damaged or too long."""
        line = self.text(start, end).strip(b"\0") if self.fits(start, end) else b""
        return next(iter(read_entries([line])[0].values()), None)


@contextmanager
def lines_of(path: Path) -> Iterator[Lines]:
    if path.suffix == ".ndjson":
        raise InputError(f"Another program did this task, and its log is in its own form: {path}")
    read_header(path)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        yield Lines(data)
