"""95% confidence intervals. Each value is one task's mean, since repeats of a task are alike and
say little about other tasks."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

from msgspec import Struct

_Z = 1.959964
_STUDENT = (12.706, 4.303, 3.182, 2.776, 2.571)
"""By degrees of freedom, from 1. A series gives the rest."""


class Estimate(Struct, frozen=True):
    mean: float
    low: float | None = None
    """None where one task gives no interval."""
    high: float | None = None

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


def of_rate(rates: Sequence[float]) -> Estimate:
    """Wilson's interval, which stays wide when every task passes or none does."""
    n, mean, z2 = len(rates), fmean(rates), _Z * _Z
    centre = (mean + z2 / (2 * n)) / (1 + z2 / n)
    half = _Z * math.sqrt(mean * (1 - mean) / n + z2 / (4 * n * n)) / (1 + z2 / n)
    return Estimate(mean, max(min(centre - half, mean), 0), min(max(centre + half, mean), 1))


def of_rate_difference(differences: Sequence[float]) -> Estimate:
    """Student's interval, with one made-up win and one loss among the tasks. Without them, a few
    tasks that agree would have no spread and prove anything."""
    mean, padded = fmean(differences), [*differences, 1, -1]
    if len(differences) < 2:
        return Estimate(mean)
    centre, half = fmean(padded), _student(len(differences) - 1) * _error(padded)
    return Estimate(mean, max(min(centre - half, mean), -1), min(max(centre + half, mean), 1))


def of_difference(differences: Sequence[float]) -> Estimate:
    """Student's interval."""
    n, mean = len(differences), fmean(differences)
    if n < 2:
        return Estimate(mean)
    half = _student(n - 1) * _error(differences)
    return Estimate(mean, mean - half, mean + half)


def of_amount(amounts: Sequence[float]) -> Estimate:
    found = of_difference(amounts)
    return Estimate(found.mean, found.low and max(found.low, 0), found.high)


def _error(values: Sequence[float]) -> float:
    return stdev(values) / math.sqrt(len(values))


def _student(freedom: int) -> float:
    if freedom <= len(_STUDENT):
        return _STUDENT[freedom - 1]
    terms = (_Z, 2.372272, 2.822499, 2.555850, 1.589534)
    return sum(term / freedom**power for power, term in enumerate(terms))
