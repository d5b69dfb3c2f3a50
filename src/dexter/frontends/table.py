"""Plain tables."""

from collections.abc import Sequence

from dexter.system.text import one_line

_MAX_CELL_CHARS = 200


def table(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """The first `left` columns are text; the others are numbers and align to the right."""
    cells = [[one_line(cell, _MAX_CELL_CHARS) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if place < left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )
