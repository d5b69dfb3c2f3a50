"""A roadmap's report, in words."""

from collections.abc import Iterator

from dexter.autonomy.keepalive.report import Report, Verdict
from dexter.frontends.loop_advice import Again, to_go_on, to_merge
from dexter.system.errors import sentence
from dexter.system.text import listed, one_line, printable
from dexter.system.units import plural

_WIDTH = len("blocked")
_TITLE_CHARS = 88


def in_words(report: Report, again: Again) -> str:
    """Of the items that are done, it names those of this run, and it only counts the pending."""
    return printable("\n".join(_lines(report, again)))


def _lines(report: Report, again: Again) -> Iterator[str]:
    statuses = [item.status for item in report.items]
    counts = [f"{statuses.count('done')} of {len(statuses)} done"]
    counts += (f"{n} {s}" for s in ("blocked", "waiting", "pending") if (n := statuses.count(s)))
    word = report.status.capitalize() if report.cap else "Nothing to do"
    yield f"{word} on {report.branch}: {', '.join(counts)}."
    if report.reason:
        yield sentence(report.reason)
    stuck = ("blocked", "waiting") if report.status == "finished" else ("blocked",)
    if shown := [item for item in report.items if item.run == report.run or item.status in stuck]:
        yield ""
        for item in shown:
            yield f"  {item.status:{_WIDTH}}  {one_line(item.title, _TITLE_CHARS)}"
            yield from (
                f"  {'':{_WIDTH}}  {sentence(line)}" for line in _about(item, report) if line
            )
        yield ""
    if report.known_failures:
        yield f"These failed before, and still do: {listed(report.known_failures)}."
    if report.cap:
        usage = report.usage
        yield f"Cost: {usage.cost_text()}, {usage.tokens:,} tokens, under a cap of {report.cap}."
    if report.status != "finished":
        yield to_go_on(report.reason or "", again)
    elif "blocked" in statuses:
        how = "reword it, or merge and then delete" if report.unpromoted else "delete"
        yield f"To try an item again, {how} its BLOCKED mark in {report.roadmap}."
    if report.unpromoted:
        yield to_merge(report.branch, again)


def _about(item: Verdict, report: Report) -> Iterator[str]:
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
    for what, names in (
        ("Its worker wrote what its check runs", item.written_scripts),
        ("Existing tests that were changed", item.changed_tests),
        ("Existing tests that were deleted", item.deleted_tests),
        ("Flaky, failing once and then passing", [f"`{command}`" for command in item.flaky]),
    ):
        if names:
            yield f"{what}: {listed(names, len(names))}"
    if item.output:
        yield f"The details are in {item.output}"
    if item.branch:
        yield f"Its attempts are on {item.branch}"
