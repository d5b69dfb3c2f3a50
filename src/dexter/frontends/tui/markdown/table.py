"""Tables. Rows are held until the table ends, or until it is long enough to fix its columns."""

import itertools
import re
from collections.abc import Sequence

from dexter.frontends.tui.lines import BLANK, Line, Span, clean, width, wrap
from dexter.frontends.tui.markdown.inline import inline

MAX_HELD_ROWS = 40
_MIN_COLUMN_CELLS = 6
_GAP = ("  ", "")
_SEPARATOR = re.compile(r"(?<!\\)\|")
_RULER_CELL = re.compile(r":?-+:?")
Row = list[list[Span]]


def cells_of(text: str) -> list[str]:
    cells = [cell.strip().replace("\\|", "|") for cell in _SEPARATOR.split(text.strip())]
    return cells[not cells[0] : len(cells) - (not cells[-1])]


def is_ruler(text: str, heading: str) -> bool:
    cells = cells_of(text)
    rules = all(map(_RULER_CELL.fullmatch, cells))
    return "|" in text and bool(cells) and rules and len(cells) == len(cells_of(heading))


class Table:
    def __init__(self, heading: str, ruler: str) -> None:
        self._heading = [inline(cell, "bold") for cell in cells_of(heading)]
        # The share of a cell's spare room that goes to its left.
        self._lean = [rule.endswith(":") / (1 + rule.startswith(":")) for rule in cells_of(ruler)]
        self._rows: list[Row] = []
        self._widths: list[int] | None = None

    def add(self, text: str) -> None:
        cells, count = cells_of(text), len(self._heading)
        cells[count - 1 :] = [" | ".join(cells[count - 1 :])]  # surplus cells are not dropped
        self._rows.append([inline(cell) for cell in cells + [""] * (count - len(cells))])

    def render(self, columns: int, final: bool = False) -> tuple[list[Line], list[Line]]:
        """The lines that are finished now, and those that are still live."""
        starting = self._widths is None
        widths = self._fit(columns) if self._widths is None else self._widths
        rows = [row for cells in self._rows for row in self._row(cells, widths, columns)]
        if starting and widths:
            rules = _joined([[("─" * cells, "borderMuted")] for cells in widths])
            rows[:0] = [*self._row(self._heading, widths, columns), rules]
        elif starting and not rows:
            rows = wrap(_joined(self._heading).spans, columns)
        if starting and not final and len(self._rows) <= MAX_HELD_ROWS:
            return [], rows
        self._widths, self._rows = widths, []
        return rows, []

    def _fit(self, columns: int) -> list[int]:
        """Narrow the widest columns first. Empty if even narrow ones do not fit."""
        wanted = [
            max(2, *(sum(width(clean(text)) for text, _ in cell) for cell in column))
            for column in zip(self._heading, *self._rows, strict=True)
        ]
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
            return [*(row for field in fields for row in wrap(field, columns)), BLANK]
        wrapped = [wrap(cell, room) for cell, room in zip(cells, widths, strict=True)]
        return [
            _joined([*map(_aligned, parts, widths, self._lean)])
            for parts in itertools.zip_longest(*wrapped, fillvalue=BLANK)
        ]


def _aligned(part: Line, room: int, lean: float) -> list[Span]:
    spare = room - width(part.text)
    left = int(spare * lean)
    return [(" " * left, ""), *part.spans, (" " * (spare - left), "")]


def _joined(cells: Row) -> Line:
    spans = [span for cell in cells for span in (_GAP, *cell)][1:]
    while spans and not spans[-1][0].strip():
        spans.pop()
    return Line(tuple(spans))
