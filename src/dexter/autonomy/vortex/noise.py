"""Telling a gain from noise."""

import statistics
from collections.abc import Sequence

from msgspec import Struct

DEFAULT_RUNS = 5
LEAST_RUNS = 2
DEVIATIONS = 2
"""How many standard deviations of one run are noise."""
Scores = Sequence[float]


def mean(scores: Scores) -> float | None:
    """It is exact, so equal scores have their own value as their mean."""
    return statistics.mean(scores) if scores else None


def noise(scores: Scores) -> float:
    return DEVIATIONS * statistics.stdev(scores) if len(scores) > 1 else 0.0


class Rule(Struct, frozen=True, kw_only=True):
    """`best` are the runs of the code as it stands, and `tried` those of a change so far."""

    runs: int = DEFAULT_RUNS
    minimize: bool = False
    target: float | None = None
    pass_or_fail: bool = False
    """The eval gives only an exit code. A pass scores 1 and a failure 0."""

    def gain(self, best: Scores, tried: Scores) -> float:
        """Where there was no score, any is a gain."""
        if not best:
            return float("inf")
        difference = statistics.mean(tried) - statistics.mean(best)
        return -difference if self.minimize else difference

    def margin(self, best: Scores, tried: Scores) -> float:
        """A change may bring noise that the baseline did not have."""
        return max(noise(best), noise(tried))

    def wants_another(self, best: Scores, tried: Scores) -> bool:
        if not tried:
            return True
        if len(tried) >= self.runs or self.gain(best, tried) <= 0:
            return False
        if self.pass_or_fail:
            return all(tried)
        steady = bool(best) and len(tried) >= LEAST_RUNS and not self.margin(best, tried)
        return not steady or self.met(tried)

    def keeps(self, best: Scores, tried: Scores) -> bool:
        if self.pass_or_fail:
            return all(tried)
        return self.gain(best, tried) > self.margin(best, tried)

    def met(self, scores: Scores) -> bool:
        if not scores or self.pass_or_fail:
            return bool(scores) and all(scores)
        return self.target is not None and self.gain([self.target], scores) >= 0
