"""A report as tables."""

from collections import Counter

from dexter.evals.intervals import Estimate
from dexter.evals.report import MEASURES, Measure, Report, Standing
from dexter.evals.trial import Trial
from dexter.frontends.table import table
from dexter.system.text import one_line, printable
from dexter.system.units import duration, plural

_NARROW_COLUMNS = 80


def in_words(report: Report) -> str:
    """With one contestant its last line is a score, as `dexter vortex` reads one."""
    cost = "an unknown cost" if report.cost is None else f"${report.cost:.4f}"
    done = f"{len(report.trials):,} of {plural(report.planned, 'trial')}"
    parts = [f"Run {report.run}: {done}, {report.tokens:,} tokens, {cost}."]
    if not (standings := report.contestants):
        return f"{parts[0]}\nNo task has a trial of every contestant, so there are no figures."
    parts += _who(standings), _by_task(report)
    parts.append(f"For one trial, over {plural(len(report.tasks), 'task')}, with 95% intervals:")
    parts.append(_figures(standings))
    parts += (_against(standings[0], other) for other in standings[1:])
    notes = [f"Trials and the plot are in {printable(report.folder)}."]
    if not report.sandbox:
        notes.append("There was no sandbox, so the agents could have read the checks.")
    if any(trial.estimated for trial in report.trials):
        notes.append("Some counts are estimates, since a reply was cut off or had no usage.")
    if len(standings) == 1 and (success := standings[0].figures["success"]):
        notes.append(f"success: {success.mean:.1%}")
    return "\n\n".join([*parts, "\n".join(notes)])


def trial_line(trial: Trial) -> str:
    verdict = (
        "passed"
        if trial.passed
        else "failed, and claimed success"
        if trial.false_claim
        else "failed"
    )
    stopped = f" ({trial.stopped})" if trial.stopped else ""
    who = f"{one_line(trial.task)}, {trial.contestant}"
    return f"{who}: {verdict} in {duration(trial.seconds)}{stopped}"


def span(measure: Measure, estimate: Estimate | None, signed: bool = False) -> tuple[str, str]:
    """The mean and its interval."""

    def words(value: float) -> str:
        size = measure.words(abs(value))
        return size if not signed or size == measure.words(0) else "+-"[value < 0] + size

    if estimate is None:
        return "unknown", ""
    if estimate.low is None or estimate.high is None:
        return words(estimate.mean), ""
    return words(estimate.mean), f"({words(estimate.low)} to {words(estimate.high)})"


def _who(standings: list[Standing]) -> str:
    rows = [[str(at), s.name, f"{s.model}:{s.thinking}"] for at, s in enumerate(standings, 1)]
    return table([["#", "Contestant", "Model"], *rows], left=3)


def _by_task(report: Report) -> str:
    """Numbers head the columns where the names would not fit."""
    tried = Counter((trial.task, trial.contestant) for trial in report.trials)
    passed = Counter((trial.task, trial.contestant) for trial in report.trials if trial.passed)
    names = [standing.name for standing in report.contestants]
    rows = [[t, *(f"{passed[t, n]}/{tried[t, n]}" for n in names)] for t in report.tasks]
    named = table([["Passed", *names], *rows])
    if max(map(len, named.splitlines())) <= _NARROW_COLUMNS:
        return named
    return table([["Passed", *(f"#{at + 1}" for at in range(len(names)))], *rows])


def _figures(standings: list[Standing]) -> str:
    """It grows downwards, so that any number of contestants fits a terminal."""
    groups = {
        measure.title: [span(measure, one.figures[name]) for one in standings]
        for name, measure in MEASURES.items()
    }
    groups["No claim"] = [(str(one.no_claim), f"of {one.trials}") for one in standings]
    rows = [
        [title if one is standings[0] else "", one.name, *cells]
        for title, group in groups.items()
        for one, cells in zip(standings, group, strict=True)
    ]
    return table(rows, left=4)


def _against(first: Standing, other: Standing) -> str:
    rows = []
    for name, measure in MEASURES.items():
        gap = (other.difference or {})[name]
        clear = gap and gap.excludes_zero
        verdict = (
            ("higher" if gap.mean > 0 else "lower") if gap and clear else "no clear difference"
        )
        rows.append([measure.title, *span(measure, gap, signed=True), verdict if gap else ""])
    return f"{other.name} against {first.name}, task by task:\n{table(rows, left=4)}"
