"""What some runs come to, with nothing counted twice."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from dexter.frontends.web.runs.run import Outcome, Run
from dexter.guard.spend import Spend

_BEST_FIRST: tuple[Outcome, ...] = ("proven", "kept", "unproven", "failed", "reverted", "open")


class Figures(Struct, frozen=True, rename="camel"):
    runs: int
    counts: dict[Outcome, int]
    failed_runs: int
    spend: Spend
    """All that those runs have spent, whenever."""
    unmetered: int
    """The runs of which this machine has no ledger."""


def figures(runs: Sequence[Run]) -> Figures:
    """A feature counts by its best version that is not removed. A roadmap's item counts once,
    although each later run reports it while it is blocked."""
    counts, best = Counter[Outcome](), dict[tuple[str, str, str], Outcome]()
    for run in runs:
        if run.kind == "fanout":
            counts.update(run.counts)
        elif run.fate != "removed":
            for item in run.items:
                key = run.folder, run.title if run.kind == "keepalive" else run.run, item.id
                best[key] = min(item.outcome, best.get(key, "open"), key=_BEST_FIRST.index)
    counts.update(best.values())
    spends = {(run.folder, run.run): run.spend for run in runs if run.trails != (run.id,)}
    return Figures(
        runs=len(spends),
        counts=dict(counts),
        failed_runs=sum(run.status == "failed" for run in runs),
        spend=sum(filter(None, spends.values()), Spend()),
        unmetered=sum(spend is None for spend in spends.values()),
    )
