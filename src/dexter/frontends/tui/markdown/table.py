"""Tables. Rows are held until the table ends or a batch is full. Later ones can widen columns."""

import itertools
import re
from collections.abc import Sequence

from dexter.frontends.tui.lines import BLANK, Line, Span, clean, width, wrap
from dexter.frontends.tui.markdown.inline import inline

MAX_COLUMNS = 64
"""A wider table is shown as it was written."""
MAX_HELD_ROWS = 40
_MAX_HELD_CHARS = 8000
_MIN_COLUMN_CELLS = 8
_GAP = ("  ", "")
_SEPARATOR = re.compile(r"(?<!\\)\|")
_RULER_CELL = re.compile(r":?-+:?")
_BREAK = re.compile(r"<br ?/?>")
Row = list[list[Span]]


def cells_of(text: str) -> list[str]:
    cells = [cell.strip().replace("\\|", "|") for cell in _SEPARATOR.split(text.strip())]
    return cells[not cells[0] : len(cells) - (not cells[-1])]


def is_ruler(text: str, heading: str) -> bool:
    cells = cells_of(text)
    rules = all(map(_RULER_CELL.fullmatch, cells))
    return "|" in text and rules and 0 < len(cells) == len(cells_of(heading)) <= MAX_COLUMNS


class Table:
    def __init__(self, heading: str, ruler: str) -> None:
        self._heading = [inline(cell, "text bold") for cell in cells_of(heading)]
        # The share of a cell's spare room that goes to its left.
        self._lean = [rule.endswith(":") / (1 + rule.startswith(":")) for rule in cells_of(ruler)]
        self._rows: list[Row] = []
        self._held_chars = 0
        self._wanted = [max(2, _width(cell)) for cell in self._heading]
        self._headed = False
        self._drawn: dict[int, list[Line]] = {}

    def add(self, text: str, columns: int) -> list[Line]:
        """Returns the lines that are finished by it."""
        cells, count = cells_of(text), len(self._heading)
        cells[count - 1 :] = [" | ".join(cells[count - 1 :])]  # surplus cells are not dropped
        self._rows.append(row := [_cell(cell) for cell in cells + [""] * (count - len(cells))])
        self._wanted = [*map(max, self._wanted, map(_width, row))]
        self._held_chars += len(text)
        self._drawn = {}
        if len(self._rows) < MAX_HELD_ROWS and self._held_chars < _MAX_HELD_CHARS:
            return []
        done = self.rest(columns)
        self._rows, self._held_chars, self._drawn, self._headed = [], 0, {}, True
        return done

    def rest(self, columns: int) -> list[Line]:
        """The lines that `add` has not returned."""
        if columns not in self._drawn:
            widths = self._fit(columns)
            rows = [row for cells in self._rows for row in self._row(cells, widths, columns)]
            if widths and not self._headed:
                rules = _joined([[("─" * cells, "borderMuted")] for cells in widths])
                rows[:0] = [*self._row(self._heading, widths, columns), rules]
            elif not (widths or self._headed):
                rows = rows[1:] or wrap(_joined(self._heading).spans, columns)
            self._drawn = {columns: rows}
        return self._drawn[columns]

    def _fit(self, columns: int) -> list[int]:
        """Narrow the widest columns first. Empty if even narrow ones do not fit."""
        wanted = self._wanted
        room = columns - len(_GAP[0]) * (len(wanted) - 1)
        for most in range(min(max(wanted), columns), 1, -1):
            if sum(widths := [min(cells, most) for cells in wanted]) <= room:
                return widths if most >= min(_MIN_COLUMN_CELLS, max(wanted)) else []
        return []

    def _row(self, cells: Row, widths: Sequence[int], columns: int) -> list[Line]:
        if not widths:  # one record after another
            fields = (
                [*name, (": ", ""), *cell] for name, cell in zip(self._heading, cells, strict=True)
            )
            return [BLANK, *(row for field in fields for row in wrap(field, columns))]
        wrapped = [wrap(cell, room) for cell, room in zip(cells, widths, strict=True)]
        return [
            _joined([*map(_aligned, parts, widths, self._lean)])
            for parts in itertools.zip_longest(*wrapped, fillvalue=BLANK)
        ]


def _cell(text: str) -> list[Span]:
    return [
        (part if "mdCode" in style else _BREAK.sub(" ", part), style)
        for part, style in inline(text, "text")
    ]


def _width(cell: list[Span]) -> int:
    return sum(width(clean(text)) for text, _ in cell)


def _aligned(part: Line, room: int, lean: float) -> list[Span]:
    spare = room - width(part.text)
    left = int(spare * lean)
    return [(" " * left, ""), *part.spans, (" " * (spare - left), "")]


def _joined(cells: Row) -> Line:
    spans = [span for cell in cells for span in (_GAP, *cell)][1:]
    while spans and not spans[-1][0].strip():
        spans.pop()
    return Line(tuple(spans))
