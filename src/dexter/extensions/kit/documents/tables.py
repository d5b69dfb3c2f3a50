"""Rows of cells as a Markdown table."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

FROM_ABOVE, FROM_LEFT = "(merged ↑)", "(merged ←)"
"""Stand in the cells that a merged one covers. To repeat its value would count a number twice."""
SAMPLE_ROWS = 200
MAX_TITLE_ROWS = 20
_HEADER = re.compile(r"^\|.*\n(?:\| --- )++\|\n", re.MULTILINE)


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header."""
    width = max(map(len, rows), default=0)
    if not any(cell.strip() for row in rows for cell in row):
        return ""
    return "\n".join(_line(row, width) for row in (rows[0], ["---"] * width, *rows[1:]))


def grid(rows: Iterable[Sequence[str]], numbered: bool = False) -> Iterator[str]:
    """The lines of a sheet as people fill one in: what stands above the header becomes text, and
    empty rows go. Only the first rows settle the layout, so a long sheet is not read to its end."""
    filled = ((n, cells) for n, row in enumerate(rows, 1) if (cells := _trimmed(row)))
    sample = list(islice(filled, SAMPLE_ROWS))
    if not sample:
        return
    width = max(len(cells) for _, cells in sample)
    usual = _usual([len(cells) for _, cells in sample])
    fullest = _usual([sum(map(bool, cells)) for _, cells in sample])
    top = enumerate(sample[:MAX_TITLE_ROWS])
    header = next((at for at, (_, cells) in top if not _is_title(cells, usual, fullest)), 0)
    for _, cells in sample[:header]:
        yield " ".join(cell for _, cell in _own(cells)) + "\n"
    skipped = not numbered
    yield _line(["Row", *sample[header][1]][skipped:], width + numbered)
    yield _line(["---"] * (width + numbered), 0)
    for number, cells in chain(sample[header + 1 :], filled):
        yield _line([str(number), *cells][skipped:], width + numbered)


def open_header(before: str) -> str:
    """The header of the table in whose body this text ends, if it does."""
    headers = list(_HEADER.finditer(before, before.rfind("\n\n") + 1))
    return headers[-1][0] if headers else ""


def _usual(sizes: Sequence[int]) -> int:
    """The largest, but for a lone row below the second that overshoots, as with a stray note."""
    return max([*sizes[:2], *sorted(sizes)[:-1]])


def _is_title(cells: Sequence[str], width: int, fullest: int) -> bool:
    own = _own(cells)
    if len(own) == 1 and own[0][0] < width - 1:
        return fullest > 1
    # Cells with gaps between them name groups of columns, and must stay above those.
    adjacent = own[-1][0] - own[0][0] < len(own)
    return adjacent and len(cells) < width and 2 * sum(map(bool, cells)) <= fullest


def _own(cells: Sequence[str]) -> list[tuple[int, str]]:
    return [(at, cell) for at, cell in enumerate(cells) if cell not in ("", FROM_ABOVE, FROM_LEFT)]


def _trimmed(row: Sequence[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells if _own(cells) else []


def _line(cells: Sequence[str], width: int) -> str:
    return f"| {' | '.join([*map(_safe, cells), *[''] * (width - len(cells))])} |"


def _safe(cell: str) -> str:
    lines = (line.strip() for line in cell.splitlines())
    return "<br>".join(filter(None, lines)).replace("\\|", "\\\\|").replace("|", "\\|")
