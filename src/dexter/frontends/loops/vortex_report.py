"""A vortex run's report, in words."""

from collections.abc import Iterator

from dexter.autonomy.vortex.position import number
from dexter.autonomy.vortex.report import Point, Report
from dexter.frontends.loops.report import Again, cost, findings, to_go_on, to_merge
from dexter.frontends.loops.score_plot import plot
from dexter.system.errors import sentence
from dexter.system.text import one_line, printable

HEADINGS = {"reached": "Done", "improved": "Improved", "short": "Ended short"}
_MOST_POINTS = 40


def in_words(report: Report, again: Again) -> str:
    parts = (_summary(report), plot(report), _table(report), _notes(report, again))
    return printable("\n\n".join(filter(None, map("\n".join, parts))))


def _summary(report: Report) -> Iterator[str]:
    heading = HEADINGS.get(report.status, report.status.capitalize())
    yield f"{heading} on {report.branch}. {sentence(report.reason)}"
    yield f"The eval: {result(report)}."


def result(report: Report) -> str:
    held = [point for point in report.points if point.verdict in ("baseline", "kept")]
    baselines = [point for point in held if point.verdict == "baseline"]
    first, best = baselines[-1], held[-1]
    scores = best.text if best is first else f"{first.text} → {best.text}"
    notes = ["lower is better"] * report.minimize
    notes += [] if report.target is None else [f"target {number(report.target)}{report.unit}"]
    notes += [f"the first baseline was {baselines[0].text}"] * (len(baselines) > 1)
    return f"{scores} ({'; '.join(notes)})" if notes else scores


def _table(report: Report) -> Iterator[str]:
    points = report.points[-_MOST_POINTS:] if len(report.points) > 1 else ()
    if (left_out := len(report.points) - _MOST_POINTS) > 0:
        yield f"  The first {left_out} are left out; --json has them."
    rows = [_cells(point) for point in points]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for point, cells in zip(points, rows, strict=True):
        start = "  " + "  ".join(map(str.ljust, cells, widths))
        yield f"{start}  {one_line(point.change or '')}".rstrip()
        if point.verdict in ("no score", "rejected", "unchanged"):
            yield f"{'':{len(start)}}  {sentence(one_line(point.reason or '', 600))}"


def _cells(point: Point) -> tuple[str, str, str]:
    name = "" if point.verdict == "baseline" else f"i{point.iteration}"
    return name, point.verdict, point.text if point.scores else "-"


def warnings(report: Report) -> Iterator[str]:
    found = findings(
        ("Protected files that an agent changed, and that were put back", report.restored),
        ("Existing tests that were changed or deleted", report.changed_tests),
        flaky=report.flaky,
    )
    yield from (f"{line}." for line in found)


def more_iterations(report: Report) -> tuple[str, str] | None:
    """The flag and its value, once they are used up."""
    done = report.points[-1].iteration
    return ("--iterations", str(2 * done)) if done >= report.max_iterations else None


def _notes(report: Report, again: Again) -> Iterator[str]:
    yield from warnings(report)
    if report.postmortem:
        yield f"What was tried is in {report.postmortem}."
    if report.status == "short" and report.output:
        yield f"The end of the eval's output is in {report.output}"
    yield cost(report.usage, report.cap)
    if report.status in ("paused", "failed"):
        yield to_go_on(report.reason, again)
    elif report.status != "reached" and (more := more_iterations(report)):
        yield f"To go on: {again(*more)}"
    elif report.status != "reached":
        yield f"To try again: {again()}"
    if report.fit_to_merge:
        yield to_merge(report.branch, again, *(() if report.check else ("--check", "CMD")))
