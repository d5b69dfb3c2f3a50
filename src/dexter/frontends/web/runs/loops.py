"""The runs of one repository's loops: each version's report, and what has happened since."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from dexter.autonomy import budget
from dexter.autonomy.build import report as build
from dexter.autonomy.keepalive import report as keepalive
from dexter.autonomy.recovery_note import RecoveryNote
from dexter.autonomy.repository import Repository
from dexter.autonomy.run_state import RunState
from dexter.autonomy.trail.folder import Part, folder_of
from dexter.autonomy.trail.state import Summary
from dexter.autonomy.trail.words import cap_named
from dexter.autonomy.vortex import report as vortex
from dexter.frontends.loops.report import higher_cap
from dexter.frontends.web.runs import from_reports, recorded
from dexter.frontends.web.runs.from_reports import Report
from dexter.frontends.web.runs.run import Decision, Run, Status
from dexter.frontends.web.runs.spending import spent
from dexter.frontends.web.runs.survey import Survey, survey
from dexter.frontends.web.runs.versions import Version, versions_of
from dexter.guard.limits import Limits
from dexter.guard.spend import Spend
from dexter.system.errors import DexterError, InputError, sentence
from dexter.system.paths import Place
from dexter.system.text import one_line, well_formed

MAX_UNREPORTED_BUILDS = 50
"""Of those that only git knows, as after a clone, the newest are listed."""
_SHAPES = {"build": build.Report, "keepalive": keepalive.Report, "vortex": vortex.Report}
_KILLED = "Its process ended without a report, as after a kill or a power cut."
_UNREPORTED = "This machine has no report of this version, so nothing is called proven."
_TO_PROVE = "All its stages are done. A resume runs every command on the final tree."

_summed: dict[tuple[Repository, str], tuple[object, Run]] = {}
"""Each version as git and its trails last made it."""


async def versions(
    repository: Repository, trails: Sequence[Summary]
) -> tuple[Survey, list[Version]]:
    """If git cannot be asked, no branch is known. The trails still say what was reported."""
    reports = (trail.closed.report for trail in trails if trail.closed and trail.closed.report)
    found = Survey({}, None, {}, {}, set(), {})
    with suppress(DexterError, OSError):
        found = await survey(repository, frozenset(str(r.get("commit")) for r in reports))
    every = versions_of(repository, trails, found.builds)
    unreported = [version for version in every if not version.trails]
    return found, [v for v in every if v.trails] + unreported[:MAX_UNREPORTED_BUILDS]


def superseded(every: Sequence[Version]) -> set[str]:
    """The ids of those on whose branch a later run of their kind has taken over."""
    ordered = sorted((v for v in every if v.trails), key=lambda version: version.trails[-1].id)
    latest = {(v.kind, v.branch, v.folder): v.id for v in ordered}
    return {version.id for version in ordered} - set(latest.values())


async def run_of(version: Version, found: Survey, current: bool) -> Run:
    """Without its title and its spend. Only one that is `current` can leave a decision."""
    last = version.trails[-1] if version.trails else None
    running, tip = bool(last and last.running), found.tips.get(version.branch)
    reported = bool(last and last.closed and last.closed.report)
    if tip and not reported:
        tip = (
            RecoveryNote(version.repository, version.branch).marked or tip
        )  # the rest is an agent's

    def stamp(run: Run) -> object:
        fates = (found.fate(version.branch, commit) for commit in (run.commit, None))
        refs = (tip, found.main if run.fate else None) if current or not reported else None
        latest = last and (last.id, last.closed is None, last.questions)
        return *fates, refs, running, current, len(version.trails), latest

    known = _summed.get(key := (version.repository, version.id))
    if not known or known[0] != stamp(known[1]):
        run, report = await _sum_up(version, found, tip, running)
        decisions = await _still_open(run, version, found, report) if current else ()
        known = _summed[key] = stamp(run), replace(run, decisions=decisions)
    return replace(known[1], updated=_updated(last)) if last else known[1]


async def _sum_up(
    version: Version, found: Survey, tip: str | None, running: bool
) -> tuple[Run, Report | None]:
    trails, warnings = _without_false_starts(version.trails)
    report = printed = None if running else _printed(version, trails)
    if tip and not printed:
        try:
            report = await recorded.report_at(version, tip)
        except (DexterError, ValueError, OSError) as error:
            warnings.append(sentence(f"Its records cannot be read: {one_line(str(error), 400)}"))
    blank = Run(id="", run=version.run, kind=version.kind, title="", status="paused", commit=tip)
    run = from_reports.summed(report) if report else blank
    if not printed:
        status, reason = state_of(trails[-1]) if trails else _unreported(report)
        run = replace(run, status=status, reason=reason)
    latest = found.tips.get(version.branch)
    nothing_to_merge = isinstance(report, keepalive.Report) and not report.unpromoted
    fate = found.fate(version.branch, run.commit if printed else latest, not nothing_to_merge)
    time = found.times.get(latest or "", 0)
    return replace(
        run,
        id=version.id,
        branch=well_formed(version.branch),
        fate=None if running else fate,
        started=version.trails[0].opened.time if trails else time,
        updated=time,
        warnings=(*run.warnings, *warnings),
        trails=tuple(trail.id for trail in version.trails),
    ), report


def _without_false_starts(trails: list[Summary]) -> tuple[list[Summary], list[str]]:
    """A resume that was refused has changed nothing, so the report before it stands."""
    kept = list(trails)
    while len(kept) > 1 and (end := kept[-1].closed) and not (end.report or kept[-1].records):
        kept.pop()
    error = trails[-1].closed.error if len(kept) < len(trails) and trails[-1].closed else None
    return kept, [sentence(f"It could not be started again: {error}")] if error else []


def _printed(version: Version, trails: list[Summary]) -> Report | None:
    if trails and (closed := trails[-1].closed) and closed.report:
        with suppress(ValueError):
            report: Report = msgspec.convert(closed.report, _SHAPES[version.kind])
            return report
    return None


def state_of(trail: Summary) -> tuple[Status, str | None]:
    """Of a process that has printed no report."""
    if trail.running:
        return "waiting" if trail.questions else "running", None
    if not trail.closed:
        return "interrupted", _KILLED
    code, error = trail.closed.code, trail.closed.error
    if code in (DexterError.exit_code, InputError.exit_code):
        return "failed", error and sentence(error)
    return "paused", sentence(error or "It was interrupted")


def _unreported(report: Report | None) -> tuple[Status, str]:
    if not isinstance(report, build.Report):
        return "failed", _UNREPORTED
    if report.next_step:
        return "paused", f"Its next stage is {report.next_step}. {_UNREPORTED}"
    return "finished", _UNREPORTED


async def _still_open(
    run: Run, version: Version, found: Survey, report: Report | None
) -> tuple[Decision, ...]:
    if run.status in ("running", "waiting"):
        return tuple(questions_of(version.trails[-1]))
    if run.fate == "merged" and run.kind == "build":
        return ()
    if run.fate == "removed" or not (report or version.trails):
        return ()
    left = [d for d in run.decisions if not (d.kind == "merge" and run.fate == "merged")]
    blocked = any(decision.kind == "blocked" for decision in left)
    if isinstance(report, keepalive.Report) and blocked and run.fate:
        left = [decision for decision in left if decision.kind != "blocked"]
        merged = run.fate == "merged"
        if tip := found.main if merged else found.tips[version.branch]:
            report = replace(report, unpromoted=report.unpromoted and not merged)
            with suppress(DexterError):
                left += from_reports.to_unblock(
                    await recorded.still_blocked(version.repository, report, tip)
                )
    if version.branch not in found.tips:
        return tuple(decision for decision in left if decision.kind == "blocked")
    if run.status != "finished":
        return (to_go_on(run.reason or "It has stopped."), *left)
    return tuple(left) if version.trails else (Decision(kind="resume", text=_TO_PROVE),)


def questions_of(trail: Summary) -> Iterator[Decision]:
    return (Decision(kind="question", text=asked.text) for asked in trail.questions)


def to_go_on(reason: str) -> Decision:
    if cap := higher_cap(reason):
        return Decision(kind="cap", text=reason, cap=cap_named(cap[0]), higher=cap[1])
    return Decision(kind="resume", text=reason)


def _updated(trail: Summary) -> int:
    if trail.closed:
        return trail.closed.time
    try:
        return os.stat(folder_of(trail.id) / Part.ENTRIES).st_mtime_ns // 1_000_000
    except OSError:
        return trail.opened.time


def with_spend(run: Run, version: Version, siblings: Sequence[Summary]) -> Run:
    """`siblings` are the trails of all versions. The latest names the caps, which hold for all."""
    ledger, caps = None, Limits()
    if siblings and (placed := siblings[-1].placed):
        ledger, caps = placed.ledger, placed.caps
    elif (version.repository.state / version.run).is_dir():
        with suppress(InputError):
            facts = RunState(version.repository, version.run).facts
            ledger, caps = str(Place.LEDGERS.path / facts.ledger), facts.caps
    spend: Spend | None = spent(ledger) if ledger else None
    if lent := [trail.usage for trail in siblings if trail.opened.hosted]:
        spend = sum(lent, spend or Spend())
    return capped(replace(run, spend=spend), caps)


def capped(run: Run, caps: Limits) -> Run:
    words = budget.in_words(caps) or None
    return replace(run, cap=words, max_cost=caps.max_cost, max_tokens=caps.max_tokens)
