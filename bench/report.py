"""One measured ratio, and the table of them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Row:
    measure: str
    unit: str
    ours: float
    theirs: float
    against: str
    target: float | None
    """The highest ratio that passes."""

    @property
    def missed(self) -> bool:
        return self.target is not None and self.ours > self.target * self.theirs

    def __str__(self) -> str:
        digits = 1 if min(self.ours, self.theirs) < 100 else 0
        ours, theirs = (f"{value:,.{digits}f} {self.unit}" for value in (self.ours, self.theirs))
        target = "" if self.target is None else f"{self.target:g}{' MISSED' * self.missed}"
        ratio = f"{self.ours / self.theirs:.2f}" if self.theirs else "-"
        cells = self.measure, ours, f"{self.against}: {theirs}", ratio
        return f"| {' | '.join(cells)} | {target} |"


HEADING = "| Measure | Dexter | Against | Ratio | At most |\n|---|---|---|---|---|"


def in_turn(rounds: int, *samplers: Callable[[], Sequence[float]]) -> list[list[float]]:
    """The medians of each sampler's figures. They alternate, so that load falls on all alike, and
    a first round that warms the caches is left out."""
    samples = [[sampler() for sampler in samplers] for _ in range(rounds + 1)][1:]
    return [
        [median(figure) for figure in zip(*own, strict=True)] for own in zip(*samples, strict=True)
    ]
