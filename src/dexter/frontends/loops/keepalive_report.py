"""A roadmap's report, in words."""

from collections.abc import Iterator

from dexter.autonomy.keepalive.report import Report, Verdict
from dexter.frontends.loops.report import Again, cost, findings, to_go_on, to_merge
from dexter.system.errors import sentence
from dexter.system.text import listed, one_line, printable
from dexter.system.units import plural

_WIDTH = len("blocked")
_TITLE_CHARS = 88


def in_words(report: Report, again: Again) -> str:
    """Of the items that are done, it names those of this run, and it only counts the pending."""
    return printable("\n".join(_lines(report, again)))


def tally(report: Report) -> str:
    statuses = [item.status for item in report.items]
    counts = [f"{statuses.count('done')} of {len(statuses)} done"]
    counts += (f"{n} {s}" for s in ("blocked", "waiting", "pending") if (n := statuses.count(s)))
    return ", ".join(counts)


def named(report: Report) -> list[Verdict]:
    stuck = ("blocked", "waiting") if report.status == "finished" else ("blocked",)
    return [item for item in report.items if item.run == report.run or item.status in stuck]


def warnings(report: Report) -> Iterator[str]:
    if report.known_failures:
        yield f"These failed before, and still do: {listed(report.known_failures)}."


def to_unblock(report: Report) -> str:
    how = "reword it, or merge and then delete" if report.unpromoted else "delete"
    return f"To try an item again, {how} its BLOCKED mark in {report.roadmap}."


def _lines(report: Report, again: Again) -> Iterator[str]:
    word = report.status.capitalize() if report.cap else "Nothing to do"
    yield f"{word} on {report.branch}: {tally(report)}."
    if report.reason:
        yield sentence(report.reason)
    if shown := named(report):
        yield ""
        for item in shown:
            yield f"  {item.status:{_WIDTH}}  {one_line(item.title, _TITLE_CHARS)}"
            yield from (
                f"  {'':{_WIDTH}}  {sentence(line)}" for line in about(item, report) if line
            )
        yield ""
    yield from warnings(report)
    if report.cap:
        yield cost(report.usage, report.cap)
    if report.status != "finished":
        yield to_go_on(report.reason or "", again)
    elif any(item.status == "blocked" for item in report.items):
        yield to_unblock(report)
    if report.unpromoted:
        yield to_merge(report.branch, again)


def about(item: Verdict, report: Report) -> Iterator[str]:
    own = listed(f"`{check}`" for check in item.checks)
    if item.proof == "red-to-green":
        yield f"Its own check went from red to green: {own}"
    elif item.proof and own:
        yield f"It broke nothing: {own} passed before it, too"
    elif item.proof:
        yield f"It broke nothing: it has no check of its own, and `{report.check}` accepts it"
    yield item.reason or ""
    if item.attempts and item.attempts > 1:
        yield f"It took {plural(item.attempts, 'attempt')}"
    yield from doubts(item)
    if item.output:
        yield f"The details are in {item.output}"
    if item.branch:
        yield f"Its attempts are on {item.branch}"


def doubts(item: Verdict) -> Iterator[str]:
    return findings(
        ("Its worker wrote what its check runs", item.written_scripts),
        ("Existing tests that were changed", item.changed_tests),
        ("Existing tests that were deleted", item.deleted_tests),
        flaky=item.flaky,
    )
