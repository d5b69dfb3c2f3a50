"""The tables that a PDF page draws with lines."""

from collections.abc import Callable, Iterator
from typing import Any, Self

from pdfplumber.page import Page
from pdfplumber.table import merge_edges

from dexter.extensions.kit.documents import tables

MAX_EDGES = 3000
"""More make a drawing, and the search for tables among them takes too long."""
_NEAR_POINTS = 3

Word = dict[str, Any]
Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""


class Table:
    def __init__(self, cells: list[Box]) -> None:
        self._words: dict[Box, list[Word]] = {cell: [] for cell in cells}
        self.lefts, self.tops, rights, bottoms = (sorted(set(v)) for v in zip(*cells, strict=True))
        self._box = self.lefts[0], self.tops[0], rights[-1], bottoms[-1]

    def take(self, word: Word) -> Self | None:
        """This table, if the word's middle is in one of its cells."""
        cell = self._cell((word["x0"] + word["x1"]) / 2, (word["top"] + word["bottom"]) / 2)
        if cell:
            self._words[cell].append(word)
        return self if cell else None

    def markdown(self, joined: Callable[[list[Word]], str]) -> str:
        def text(x: float, y: float) -> str:
            if not (cell := self._cell(x, y)):
                return ""
            if cell[:2] == (x, y):
                return joined(self._words[cell])
            return tables.FROM_LEFT if cell[1] == y else tables.FROM_ABOVE

        return tables.table([[text(x, y) for x in self.lefts] for y in self.tops])

    def _cell(self, x: float, y: float) -> Box | None:
        if not _holds(self._box, x, y):
            return None
        return next((cell for cell in self._words if _holds(cell, x, y)), None)


def found(page: Page) -> list[Table]:
    if len(page.edges) > MAX_EDGES:
        return []
    ruled = page.find_tables({"explicit_vertical_lines": list(_sides(page))})
    every = (Table(one.cells) for one in ruled)
    return [table for table in every if len(table.lefts) > 1 and len(table.tops) > 1]


def _holds(box: Box, x: float, y: float) -> bool:
    return box[0] <= x < box[2] and box[1] <= y < box[3]


def _sides(page: Page) -> Iterator[dict[str, Any]]:
    """Many tables are open to the left and right, and would lose their outer columns."""
    edges = merge_edges([edge for edge in page.edges if edge["orientation"]], *[_NEAR_POINTS] * 4)
    rules = sorted((edge for edge in edges if edge["orientation"] == "h"), key=lambda e: e["top"])
    for edge in (edge for edge in edges if edge["orientation"] == "v"):
        crossing = [
            rule
            for rule in rules
            if rule["x0"] + _NEAR_POINTS < edge["x0"] < rule["x1"] - _NEAR_POINTS
            and edge["top"] - _NEAR_POINTS <= rule["top"] <= edge["bottom"] + _NEAR_POINTS
        ]
        for end in ("x0", "x1") if len(crossing) > 1 else ():
            if abs((x := crossing[0][end]) - crossing[-1][end]) <= _NEAR_POINTS:
                yield {**edge, "x0": x, "x1": x, "object_type": "rect_edge"}
