"""Each loop's report as a `Run`, in the words of its command, with the decisions that it leaves."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from dexter.autonomy.build import report as build
from dexter.autonomy.keepalive import report as keepalive
from dexter.autonomy.trail.words import cap_named
from dexter.autonomy.vortex import report as vortex
from dexter.frontends.loops import build_report, keepalive_report, vortex_report
from dexter.frontends.web.runs.run import Decision, Item, Kind, Outcome, Run, Scores, Status
from dexter.system.errors import sentence
from dexter.system.text import listed, one_line, printable

Report = build.Report | keepalive.Report | vortex.Report
MAX_OUTPUT_CHARS = 3000
_OUTCOMES: dict[str | None, Outcome] = {
    **dict.fromkeys(("proven", "red-to-green"), "proven"),
    **dict.fromkeys(("unproven", "built", "broke-nothing"), "unproven"),
    **dict.fromkeys(("broken", "set aside", "blocked"), "failed"),
}


def summed(report: Report) -> Run:
    match report:
        case build.Report():
            run = _of_build(report)
        case keepalive.Report():
            run = _of_keepalive(report)
        case vortex.Report():
            run = _of_vortex(report)
    return replace(run, counts=dict(Counter(item.outcome for item in run.items)))


def _plain(report: Report, kind: Kind, items: Iterable[Item]) -> Run:
    status: Status = "finished"
    if report.status == "paused" or report.status == "failed":
        status = report.status
    return Run(
        id=report.run,
        run=report.run,
        kind=kind,
        title="",
        commit=report.commit,
        status=status,
        reason=sentence(report.reason) if report.reason else None,
        items=tuple(items),
    )


def _of_build(report: build.Report) -> Run:
    items = (
        Item(
            id=feature.id,
            title=feature.title,
            standing=feature.status,
            outcome=_OUTCOMES.get(feature.status, "open"),
            lines=_sentences(build_report.about(replace(feature, output=None))),
            output=_end_of(feature.output),
            branch=feature.branch,
        )
        for feature in report.features
    )
    built = sum(feature.status == "built" for feature in report.features)
    so_far = f"{built} of {len(report.features)} built" if report.features else "No features yet"
    return replace(
        _plain(report, "build", items),
        headline=build_report.tally(report) if report.status == "finished" else so_far,
        facts=tuple(build_report.facts(report)),
        warnings=tuple(build_report.warnings(report)),
        decisions=tuple(_after_build(report)) if report.status == "finished" else (),
    )


def _after_build(report: build.Report) -> Iterator[Decision]:
    if report.fit_to_merge:
        yield Decision(kind="merge", text=f"{build_report.tally(report)}, and not merged yet.")
    if aside := [feature.title for feature in report.features if feature.status == "set aside"]:
        yield Decision(kind="retry", text=sentence(f"Set aside: {listed(aside)}"))
    if broken := [feature.title for feature in report.features if feature.status == "broken"]:
        text = f"Broken: {listed(broken)}. Once you have committed a repair, prove it again."
        yield Decision(kind="repair", text=text)


def _of_keepalive(report: keepalive.Report) -> Run:
    named = keepalive_report.named(report)
    items = (
        Item(
            id=item.id or item.title,
            title=item.title,
            standing=item.proof.replace("-", " ") if item.proof else item.status,
            outcome=_OUTCOMES.get(item.proof or item.status, "open"),
            lines=_sentences(keepalive_report.about(replace(item, output=None), report)),
            output=_end_of(item.output),
            branch=item.branch,
        )
        for item in named
    )
    doubts = (
        f"{item.id or one_line(item.title, 60)}: {sentence(doubt)}"
        for item in named
        for doubt in keepalive_report.doubts(item)
    )
    tally = keepalive_report.tally(report)
    merge = [Decision(kind="merge", text=f"{tally}, and not merged yet.")] * report.unpromoted
    return replace(
        _plain(report, "keepalive", items),
        title=report.roadmap,
        headline=tally,
        warnings=(*keepalive_report.warnings(report), *doubts),
        decisions=(*merge, *to_unblock(report)),
    )


def to_unblock(report: keepalive.Report) -> Iterator[Decision]:
    if blocked := [item.title for item in report.items if item.status == "blocked"]:
        text = f"{sentence(f'Blocked: {listed(blocked)}')} {keepalive_report.to_unblock(report)}"
        yield Decision(kind="blocked", text=text)


def _of_vortex(report: vortex.Report) -> Run:
    items = (
        Item(
            id=f"i{point.iteration}",
            title=one_line(point.change or "") or f"Iteration {point.iteration}",
            standing=point.verdict,
            outcome="kept" if point.verdict == "kept" else "reverted",
            lines=_sentences([point.reason or f"The eval: {point.text}"]),
        )
        for point in report.points
        if point.verdict != "baseline"
    )
    facts = [f"The eval is `{report.eval}`."]
    facts += [f"The check is `{report.check}`."] * bool(report.check)
    facts += [f"What was tried is in {report.postmortem}."] * bool(report.postmortem)
    heading, result = vortex_report.HEADINGS.get(report.status), vortex_report.result(report)
    return replace(
        _plain(report, "vortex", items),
        headline=f"{heading or 'The eval'}: {result}",
        facts=tuple(facts),
        warnings=tuple(vortex_report.warnings(report)),
        scores=Scores(
            points=report.points,
            target=report.target,
            minimize=report.minimize,
            pass_or_fail=report.pass_or_fail,
            unit=report.unit,
        ),
        output=_end_of(report.output) if report.status == "short" else None,
        decisions=tuple(_after_vortex(report)),
    )


def _after_vortex(report: vortex.Report) -> Iterator[Decision]:
    if report.fit_to_merge:
        yield Decision(kind="merge", text="Its gains are not merged yet.")
    if report.status == "short" and (more := vortex_report.more_iterations(report)):
        cap, higher = cap_named(more[0]), more[1]
        yield Decision(kind="cap", text=sentence(report.reason), cap=cap, higher=higher)


def _sentences(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(sentence(line) for line in lines if line)


def _end_of(path: str | None) -> str | None:
    try:
        text = printable(Path(path).read_text("utf-8", "replace")).rstrip() if path else ""
    except (OSError, ValueError):
        return None
    return text[-MAX_OUTPUT_CHARS:].lstrip("\n") or None
