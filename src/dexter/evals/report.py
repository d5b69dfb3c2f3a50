"""What the trials of a run add up to."""

from collections import defaultdict
from collections.abc import Callable
from statistics import fmean

from msgspec import Struct

from dexter.evals import intervals
from dexter.evals.intervals import Estimate
from dexter.evals.saved import SavedEval
from dexter.evals.trial import Claim, Trial
from dexter.guard.spend import Spend
from dexter.system.units import short_count

REPORT_VERSION = 1


class Measure(Struct, frozen=True):
    title: str
    of: Callable[[Trial], float | None]
    words: Callable[[float], str]
    is_rate: bool = False


def _percent(rate: float) -> str:
    return f"{rate:.0%}"


MEASURES = {
    "success": Measure("Success", lambda trial: trial.passed, _percent, is_rate=True),
    "falseClaims": Measure("False claims", lambda trial: trial.false_claim, _percent, is_rate=True),
    "cost": Measure("Cost", lambda trial: trial.spend.cost, "${:.4f}".format),
    "tokens": Measure("Tokens", lambda trial: trial.spend.tokens, lambda n: short_count(round(n))),
    "seconds": Measure("Time", lambda trial: trial.seconds, "{:.1f} s".format),
}
Figures = dict[str, Estimate | None]
"""By measure. None if a price is unknown."""


class Standing(Struct, frozen=True, kw_only=True, rename="camel"):
    name: str
    harness: str
    arguments: tuple[str, ...]
    model: str | None
    thinking: str | None
    trials: int
    no_claim: int
    """Trials in which it made none."""
    figures: Figures
    """For one trial."""
    difference: Figures | None
    """From the first contestant, task by task."""


class TrialRow(Struct, frozen=True, kw_only=True, rename="camel"):
    task: str
    contestant: str
    repeat: int
    passed: bool
    claim: Claim
    cost: float | None
    tokens: int
    requests: int
    estimated: bool
    """Whether a request's usage is our estimate."""
    seconds: float
    stopped: str | None
    folder: str


class Report(Struct, frozen=True, kw_only=True, rename="camel"):
    version: int = REPORT_VERSION
    run: str
    folder: str
    sandbox: bool
    """Without it, an agent could have read the checks."""
    planned: int
    """Trials."""
    tasks: list[str]
    """Those of which every contestant has a trial. The figures cover no others."""
    cost: float | None
    """Of the whole run, with trials that could not be counted."""
    tokens: int
    contestants: list[Standing]
    trials: list[TrialRow]


def report_of(saved: SavedEval, spend: Spend) -> Report:
    plan, grouped = saved.plan, defaultdict[tuple[str, str], list[Trial]](list)
    for trial in saved.trials:
        grouped[trial.contestant, trial.task].append(trial)
    tasks = [t for t in plan.tasks if all(grouped[c.name, t] for c in plan.contestants)]
    first = [grouped[plan.contestants[0].name, task] for task in tasks]
    standings = []
    for at, contestant in enumerate(plan.contestants if tasks else ()):
        own = [grouped[contestant.name, task] for task in tasks]
        standings.append(
            Standing(
                name=contestant.name,
                harness=contestant.harness,
                arguments=contestant.arguments,
                model=contestant.model,
                thinking=contestant.thinking,
                trials=sum(map(len, own)),
                no_claim=sum(trial.claim == "none" for trials in own for trial in trials),
                figures={name: _figure(measure, own) for name, measure in MEASURES.items()},
                difference={n: _gap(m, own, first) for n, m in MEASURES.items()} if at else None,
            )
        )
    return Report(
        run=saved.id,
        folder=str(saved.folder),
        sandbox=plan.sandbox,
        planned=plan.trials,
        tasks=tasks,
        cost=spend.cost,
        tokens=spend.tokens,
        contestants=standings,
        trials=[_row(trial, saved) for trial in saved.trials],
    )


def _means(measure: Measure, by_task: list[list[Trial]]) -> list[float] | None:
    values = [[measure.of(trial) for trial in trials] for trials in by_task]
    known = [[value for value in each if value is not None] for each in values]
    return list(map(fmean, known)) if known == values else None


def _figure(measure: Measure, by_task: list[list[Trial]]) -> Estimate | None:
    means = _means(measure, by_task)
    return (intervals.of_rate if measure.is_rate else intervals.of_amount)(means) if means else None


def _gap(measure: Measure, own: list[list[Trial]], first: list[list[Trial]]) -> Estimate | None:
    mine, theirs = _means(measure, own), _means(measure, first)
    if not (mine and theirs):
        return None
    differences = [a - b for a, b in zip(mine, theirs, strict=True)]
    interval = intervals.of_rate_difference if measure.is_rate else intervals.of_difference
    return interval(differences)


def _row(trial: Trial, saved: SavedEval) -> TrialRow:
    return TrialRow(
        task=trial.task,
        contestant=trial.contestant,
        repeat=trial.repeat,
        passed=trial.passed,
        claim=trial.claim,
        cost=trial.spend.cost,
        tokens=trial.spend.tokens,
        requests=trial.spend.requests,
        estimated=bool(trial.spend.estimated),
        seconds=trial.seconds,
        stopped=trial.stopped,
        folder=str(saved.folder / trial.folder),
    )
