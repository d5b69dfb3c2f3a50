"""A build's report, in words."""

import shlex
from collections.abc import Iterator

from dexter.autonomy.build.report import Report, Verdict
from dexter.frontends.loops.report import Again, cost, findings, to_go_on, to_merge
from dexter.system.errors import sentence
from dexter.system.text import listed, printable

_ALLOW = "--allow-unproven"
_BUILT = "It passed its checks then, and is proven only on the final tree"


def in_words(report: Report, again: Again) -> str:
    return printable("\n".join(_lines(report, again)))


def tally(report: Report) -> str:
    proven = sum(feature.status == "proven" for feature in report.features)
    return f"{proven} of {len(report.features)} proven"


def _lines(report: Report, again: Again) -> Iterator[str]:
    if report.status == "finished":
        yield f"Finished on {report.branch}: {tally(report)}."
    else:
        word = "at" if report.status == "failed" else "before"
        where = f" {word} {report.next_step}" if report.next_step else ""
        yield f"{report.status.capitalize()} on {report.branch}{where}."
        yield sentence(report.reason or "")
    width = max((len(feature.status) for feature in report.features), default=0)
    for number, feature in enumerate(report.features):
        yield "\n" * (not number) + f"  {feature.status:{width}}  {feature.id}: {feature.title}"
        yield from (f"  {'':{width}}  {sentence(line)}" for line in about(feature) if line)
    yield ""
    yield from facts(report)
    yield from warnings(report)
    yield cost(report.usage, report.cap)
    yield from _advice(report, again)


def facts(report: Report) -> Iterator[str]:
    if report.check_passed is not None:
        passes = "has no new failures" if report.known_failures else "passes"
        yield f"The check `{report.check}` {passes if report.check_passed else 'fails'}."


def warnings(report: Report) -> Iterator[str]:
    if report.known_failures:
        yield f"These failed before the build, and may still: {listed(report.known_failures)}."
    found = findings(
        ("Existing tests that were changed", report.changed_tests),
        ("Existing tests that were deleted", report.deleted_tests),
        flaky=report.flaky,
    )
    yield from (f"{line}." for line in found)
    yield from report.notes


def about(feature: Verdict) -> Iterator[str]:
    if feature.status == "proven":
        yield f"`{feature.command}` failed before it was built, and passes now"
    yield feature.reason or _BUILT * (feature.status == "built")
    if feature.output:
        yield f"The details are in {feature.output}"
    if feature.branch:
        yield f"Its work is on {feature.branch}"
    yield from feature.notes


def _advice(report: Report, again: Again) -> Iterator[str]:
    statuses = {feature.status for feature in report.features}
    if report.status != "finished":
        yield to_go_on(report.reason or "", again)
        return
    if "set aside" in statuses:
        yield f"To try again what was set aside: {again('--retry')}"
    if "broken" in statuses:
        yield f"Once you have committed a repair, to prove it again: {again()}"
    if report.succeeded(True) and "unproven" in statuses and _ALLOW not in shlex.split(again()):
        yield f"To accept what is unproven, and exit with 0: {again(_ALLOW)}"
    yield "To see each stage: dexter timeline"
    if report.fit_to_merge:
        yield to_merge(report.branch, again)
