"""A build's report, in words."""

from collections.abc import Iterator

from dexter.autonomy.build.report import Report, Verdict
from dexter.system.errors import sentence
from dexter.system.text import listed, printable

_MEANINGS = {
    "built": "It passed its checks then, and is proven only on the final tree",
    "pending": "",
    "started": "",
}


def in_words(report: Report, again: str) -> str:
    """`again` is the command that resumes it."""
    return printable("\n".join(_lines(report, again)))


def _lines(report: Report, again: str) -> Iterator[str]:
    proven = sum(feature.status == "proven" for feature in report.features)
    if report.status == "finished":
        yield f"Finished on {report.branch}: {proven} of {len(report.features)} proven."
    else:
        before = f" before {report.next_step}" if report.next_step else ""
        yield f"{report.status.capitalize()} on {report.branch}{before}."
    width = max((len(feature.status) for feature in report.features), default=0)
    for number, feature in enumerate(report.features):
        yield "\n" * (not number) + f"  {feature.status:{width}}  {feature.id}: {feature.title}"
        yield from (f"  {'':{width}}  {sentence(line)}" for line in _about(feature) if line)
    yield ""
    if report.check_passed is not None:
        yield f"The check `{report.check}` {'passes' if report.check_passed else 'fails'}."
    for what, names in (
        ("Existing tests that were changed", report.changed_tests),
        ("Existing tests that were deleted", report.deleted_tests),
        ("Flaky, failing once and then passing", [f"`{command}`" for command in report.flaky]),
    ):
        if names:
            yield f"{what}: {listed(names, len(names))}."
    yield from report.notes
    usage = report.usage
    yield f"Cost: {usage.cost_text()}, {usage.tokens:,} tokens, under a cap of {report.cap}."
    yield from _advice(report, again)


def _about(feature: Verdict) -> Iterator[str]:
    if feature.status == "proven":
        yield f"`{feature.command}` failed before it was built, and passes now"
    yield feature.reason or _MEANINGS.get(feature.status, "")
    if feature.branch:
        yield f"Its work is on {feature.branch}"
    yield from feature.notes


def _advice(report: Report, again: str) -> Iterator[str]:
    if report.status != "finished":
        higher = "--max-" in (report.reason or "")
        yield f"To go on{', with a higher cap' * higher}: {again}"
        return
    if any(feature.status == "set aside" for feature in report.features):
        yield f"To try again what was set aside: {again} --retry"
    yield "To see each stage: dexter timeline"
    if report.check_passed:
        yield f"To merge it: dexter timeline promote {report.branch}"
