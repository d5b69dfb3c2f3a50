"""Where the editor's text falls on the screen."""

import functools
from collections.abc import Iterator

from dexter.frontends.tui.lines import clean, graphemes, width


class Layout:
    def __init__(self, text: str, cells: int) -> None:
        self.rows: list[tuple[int, str]] = []
        """Each with its offset in the text."""
        start = 0
        for part in text.split("\n"):
            self.rows += [(start + offset, row) for offset, row in _rows(part, max(4, cells))]
            start += len(part) + 1

    def place(self, offset: int) -> tuple[int, int]:
        """Row and column."""
        row = max(n for n, (start, _) in enumerate(self.rows) if start <= offset)
        start, text = self.rows[row]
        return row, width(clean(text[: offset - start]))

    def offset(self, row: int, column: int) -> int:
        start, text = self.rows[row]
        parts = list(graphemes(text))
        if row + 1 < len(self.rows) and self.rows[row + 1][0] == start + len(text):
            parts.pop()  # the end of a wrapped row is the start of the next
        for grapheme in parts:
            if (column := column - width(clean(grapheme))) < 0:
                break
            start += len(grapheme)
        return start


@functools.lru_cache(maxsize=4096)
def _rows(text: str, cells: int) -> tuple[tuple[int, str], ...]:
    starts = [0, *_breaks(text, cells)]
    return tuple((a, text[a:b]) for a, b in zip(starts, [*starts[1:], len(text)], strict=True))


def _breaks(text: str, cells: int) -> Iterator[int]:
    """After a space where there is one. No character is dropped, since the caret must reach all."""
    at = used = word_start = word_cells = row_start = 0
    for grapheme in graphemes(text):
        size = width(clean(grapheme))
        if used + size > cells:
            carried = word_start > row_start and word_cells + size <= cells
            row_start, used = (word_start, word_cells) if carried else (at, 0)
            yield row_start
        at, used, word_cells = at + len(grapheme), used + size, word_cells + size
        if grapheme == " ":
            word_start, word_cells = at, 0
