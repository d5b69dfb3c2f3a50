"""Scores as programs print them."""

import math
import os
import random

import pytest

from dexter.autonomy.commands import Commands, Outcome
from dexter.autonomy.vortex import scores
from dexter.autonomy.vortex.scores import Scale, Score


def outcome(output, code=0):
    return Outcome("eval", code, output, 60, output)


SCORES = {
    "0.9": 0.9,
    "  0.9 \n\n": 0.9,
    "3\n7\n": 7,
    "1e-3": 0.001,
    "-2.5E+2": -250,
    ".5": 0.5,
    "score: 0.9": 0.9,
    "Score 4": 4,
    "val_loss=0.25": 0.25,
    "pass@1 : 0.3": 0.3,
    "87%": 87,
    "Top-1 accuracy (test): 87.5 %": 87.5,
    "7/10": 7,
    "1,234.5": 1234.5,
    "time: 12ms": 12,
    '{"score": 0.9}': 0.9,
    "\ufeff+3": 3,
    "\u22123": -3,
    "120 req/s": 120,
    "f1:\t1": 1,
}
NO_SCORES = [
    *("", "ok", "3 failed, 5 passed in 0.12s", "5 passed", "make: *** [eval] Error 1", "0,5"),
    *("exit status 1", "1.2.3", "12:30", "2026-01-02", "0.9\nDone.", "Duration 1.2s", "9" * 999),
    *("nan", "NaN", "score: inf", "-Infinity", "1e999", "\u0131nf"),
]


def test_a_last_line_is_a_score_or_is_none():
    def read(output):
        found = scores.score_in(outcome(output), None, ())
        return found.value if isinstance(found, Score) else None

    assert {output: read(output) for output in SCORES} == SCORES
    assert [output for output in NO_SCORES if read(output) is not None] == []


@pytest.mark.parametrize(
    ("output", "code", "cause"),
    [
        ("ms: 0", 2, "exited with 2"),
        ("KeyError: 0", 1, "exited with 1"),
        ("ms: 0", 137, "exited with 137"),
        ("ms: 0", None, "took over 60 s"),
        ("epoch: 0", 0, "printed `epoch: N`, where the baseline has `ms: N`"),
        ("ms: 2s", 0, "printed `ms: Ns`"),
    ],
)
def test_a_crash_or_another_kind_of_number_is_no_score(output, code, cause):
    assert cause in scores.score_in(outcome(output, code), Scale("ms"), (1,)).cause


def test_an_eval_may_fail_with_a_score_as_its_baseline_did():
    assert scores.score_in(outcome("7/10", 1), Scale(unit="/10"), (1,)).value == 7


@pytest.fixture
def commands(project):
    class NoSecrets:
        mask = staticmethod(str)

    return Commands(project, {"PATH": os.defpath}, None, NoSecrets())


async def test_colour_crlf_and_progress_bars_leave_the_score_as_it_is(commands):
    for printed in (r"\033[1;32mscore: \033[0m3\r\n\r\n", r"1\r2\r3", r" 50%%\r\033[K3\r"):
        assert scores.printed(await commands.run(f"printf '{printed}'", 30, apart=True)).value == 3


async def test_only_stdout_gives_the_score_and_both_give_the_output(commands):
    before = os.listdir("/dev/fd")
    for source, value in {
        "echo 3; echo warning >&2; echo 4 >&2": 3,
        "echo 3; seq 99999 >&2; echo warning >&2": 3,
        "echo warning >&2; sleep 60 & printf 3 # a comment": 3,
        "seq 99999; echo warning; echo 5": 5,
        "echo warning >&2; echo 4 >&2": None,
        "sh -c 'echo warning; echo 4 >&2' 2>&1": 4,
    }.items():
        ran = await commands.run(source, 30, apart=True)
        score = scores.printed(ran)
        assert (score and score.value, "warning" in ran.output) == (value, True), source
    assert len(os.listdir("/dev/fd")) <= len(before) + 1  # the watcher's


def test_any_number_is_read_back_and_no_line_breaks_the_reader():
    chance = random.Random(1)
    pieces = [*'0123456789.,eE-+%:= /"{}sµİ\u0131\u0663\n', "score", "nan", "inf"]
    for _ in range(3000):
        value = chance.uniform(-1, 1) * 10 ** chance.randint(-30, 30)
        line = chance.choice(["{!r}", "score: {!r}\n", "x = {!r}%"]).format(value)
        assert scores.printed(outcome(line)).value == value
        noise = "".join(chance.choices(pieces, k=chance.randint(0, 6)))
        found = scores.score_in(outcome(noise), None, ())
        assert not isinstance(found, Score) or math.isfinite(found.value)
