"""Confidence intervals: known values, and how often they hold the truth."""

import random
from statistics import fmean

import pytest
from pytest import approx

from dexter.evals import intervals
from dexter.evals.intervals import Estimate

RUNS = 400


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def rate(chance, repeats, draw):
    return fmean(draw.random() < chance for _ in range(repeats))


def test_wilsons_interval_has_its_published_values():
    found = intervals.of_rate([1] * 81 + [0] * 182)
    assert (found.low, found.high) == approx((0.2553, 0.3662), abs=1e-4)
    assert intervals.of_rate([0] * 20) == Estimate(0, 0, approx(0.1611, abs=1e-4))


@pytest.mark.parametrize(("tasks", "t"), [(2, 12.706), (6, 2.571), (7, 2.447), (31, 2.042)])
def test_students_interval_has_its_published_values(tasks, t):
    found = intervals.of_difference([tasks] + [0] * (tasks - 1))  # a mean and an error of 1
    assert (found.low, found.high) == approx((1 - t, 1 + t), abs=2e-3)


def test_one_task_gives_no_interval_and_no_amount_is_negative():
    assert intervals.of_amount([3]) == Estimate(3)
    assert intervals.of_amount([1, 9]).low == 0


def test_a_few_wins_prove_nothing():
    clear = [intervals.of_rate_difference([1] * wins).excludes_zero for wins in range(1, 9)]
    assert clear == [False] * 5 + [True] * 3  # as the sign test has it


@pytest.mark.parametrize(("tasks", "repeats"), [(4, 3), (8, 1), (33, 1), (33, 3)])
def test_the_intervals_of_rates_hold_the_truth_19_times_in_20(tasks, repeats):
    draw, own, paired = random.Random(tasks + repeats), 0, 0
    for _ in range(RUNS):
        chances = [draw.betavariate(0.5, 0.5) for _ in range(tasks)]  # most are easy or hopeless
        first = [rate(chance, repeats, draw) for chance in chances]
        second = [rate(0.8 * chance + 0.2, repeats, draw) for chance in chances]
        own += holds(intervals.of_rate(first), 0.5)
        gaps = [b - a for a, b in zip(first, second, strict=True)]
        paired += holds(intervals.of_rate_difference(gaps), 0.1)
    assert min(own, paired) >= 0.91 * RUNS
