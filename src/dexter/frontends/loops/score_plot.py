"""A vortex run's scores, plotted in text."""

from collections.abc import Iterator

from dexter.autonomy.vortex.position import number
from dexter.autonomy.vortex.report import Point, Report

ROWS = 9
MAX_COLUMNS = 64
_MAX_STEP = 4
"""Columns from one point to the next."""
_BASELINE, _KEPT, _REVERTED, _NO_SCORE, _BEST, _TARGET = "◆●○x─┄"
_LEGEND = {_BASELINE: "baseline", _KEPT: "kept", _REVERTED: "reverted", _NO_SCORE: "no score"}
_LEGEND |= {_BEST: "best", _TARGET: "target"}


def plot(report: Report) -> Iterator[str]:
    """Nothing, unless scores differ. In a long run, points share columns and a gain is on top."""
    points, target = report.points, [] if report.target is None else [report.target]
    values = [point.score for point in points if point.score is not None]
    if report.pass_or_fail or len(points) < 2 or not values or len({*values, *target}) < 2:
        return
    low, high = min(*values, *target), max(*values, *target)
    span = min((len(points) - 1) * _MAX_STEP, MAX_COLUMNS - 1)
    columns = [at * span // (len(points) - 1) for at in range(len(points))]
    grid = [[" "] * (span + 1) for _ in range(ROWS)] + [axis := ["─"] * (span + 1)]

    def row(value: float) -> int:
        return round((high - value) / (high - low) * (ROWS - 1))

    for value in target:
        grid[row(value)] = [_TARGET] * (span + 1)
    for point, start, end in zip(points, columns, [*columns[1:], span + 1], strict=True):
        if point.best is not None:
            grid[row(point.best)][start:end] = _BEST * (end - start)
    marks = [(_mark(point), point.score, at) for point, at in zip(points, columns, strict=True)]
    for mark, score, column in sorted(marks, key=lambda each: each[0] != _REVERTED):
        (axis if score is None else grid[row(score)])[column] = mark
    labels = {row(value): number(value) + report.unit for value in (*target, low, high)}
    width = max(map(len, labels.values()))
    for at, cells in enumerate(grid[:ROWS]):
        edge = "┤" if at in labels else "│"
        yield f"  {labels.get(at, ''):>{width}} {edge} {''.join(cells)}".rstrip()
    yield f"  {'':{width}} └─{''.join(axis)}"
    ticks = ""
    for point, column in zip(points, columns, strict=True):
        if not ticks or (column > len(ticks) and point.verdict != "baseline"):
            ticks = ticks.ljust(column) + str(point.iteration)
    yield f"  {'':{width}}   {ticks}"
    used = {mark for mark, _, _ in marks} | {cell for cells in grid[:ROWS] for cell in cells}
    yield f"  {'':{width}}   " + "  ".join(f"{m} {say}" for m, say in _LEGEND.items() if m in used)


def _mark(point: Point) -> str:
    if point.score is None:
        return _NO_SCORE
    return {"baseline": _BASELINE, "kept": _KEPT}.get(point.verdict, _REVERTED)
