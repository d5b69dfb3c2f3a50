"""The rule that tells a gain from noise."""

import pytest

from bench.vortex_noise import NOISES, share_kept
from dexter.autonomy.vortex.noise import Rule

STEADY, NOISY = [5] * 5, [4, 6, 5, 4, 6]


@pytest.mark.parametrize(
    ("rule", "best", "offered", "runs", "kept"),
    [
        (Rule(), STEADY, [5.001] * 5, 2, True),
        (Rule(), [0.1] * 5, [0.1] * 5, 1, False),
        (Rule(), STEADY, [4] * 5, 1, False),
        (Rule(minimize=True), STEADY, [4] * 5, 2, True),
        (Rule(target=6), STEADY, [6] * 5, 5, True),
        (Rule(), STEADY, [9, 5, 5, 5, 5], 5, False),
        (Rule(), NOISY, [7] * 5, 5, False),
        (Rule(), NOISY, [8, 7, 9, 8, 8], 5, True),
        (Rule(), [], [-3] * 5, 5, True),
        (Rule(pass_or_fail=True), [1, 0, 1, 0, 0], [1] * 5, 5, True),
        (Rule(pass_or_fail=True), [0] * 5, [1, 1, 0, 1, 1], 3, False),
    ],
)
def test_a_change_is_run_until_it_is_decided(rule, best, offered, runs, kept):
    tried = []
    while rule.wants_another(best, tried):
        tried.append(offered[len(tried)])
    assert (len(tried), rule.keeps(best, tried)) == (runs, kept)


def test_pure_noise_is_seldom_kept_and_a_clear_gain_is_found():
    assert share_kept(Rule(), NOISES["Normal"], 0, trials=500) < 0.02
    assert share_kept(Rule(), NOISES["Normal"], 4, trials=200) > 0.93
