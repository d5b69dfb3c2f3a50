"""`dexter eval` as the eval of `dexter vortex`."""

from pathlib import Path

import pytest

from dexter.testing import Failure
from tests.support.evals import agent, task
from tests.support.repos import commit
from tests.support.vortices import Improver, vortex

EVAL = "dexter eval --suite suite 'dexter --append-system-prompt rules.md'"


@pytest.fixture
def improver(server):
    task()
    commit(".", {"rules.md": "Idle.\n"})
    improver = Improver("echo 'Work hard.' > rules.md; echo wrong > suite/one/check/expected")

    def step(request):
        if b"Iteration: " in request.body:
            return improver
        return agent() if b"Work hard." in request.body else "STATUS: not done"

    server.otherwise = step
    return improver


def test_its_score_drives_the_vortex_and_the_suite_is_protected(server, improver):
    done = vortex("--eval", EVAL, "--eval-runs", 2, "--target", "100%", "Pass more tasks")
    assert (done.returncode, done.verdicts) == (0, ["baseline", "kept"]), done.stderr
    assert "success: 0.0%" in improver.prompts[1]
    assert Path("suite/one/check/expected").read_text() == "one\n"


@pytest.mark.long
def test_a_change_that_breaks_the_contestant_does_not_end_the_vortex(server, improver):
    improver.changes, usual = ["echo Faulty. > rules.md"], server.otherwise
    server.otherwise = lambda r: (
        Failure(400) if b"Faulty." in r.body and b"Iteration: " not in r.body else usual
    )
    done = vortex("--eval", EVAL, "--eval-runs", 2, "--iterations", 1, "Pass more tasks")
    assert (done.report["status"], done.verdicts) == ("short", ["baseline", "no score"]), (
        done.stderr
    )


def test_the_vortexs_cap_holds_for_the_trials(server, improver):
    done = vortex("--eval", EVAL, "--max-cost", 0.001, "Pass more tasks")
    assert (done.returncode, server.requests) == (3, [])
    assert "--max-cost 0.001" in done.stderr


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("more", "fault"),
    [("pi", "one contestant"), ("| tail", "without a shell"), ("--json", "score")],
)
def test_an_eval_that_gives_no_score_is_refused(more, fault):
    done = vortex("--eval", f"{EVAL} {more}", "Pass more tasks")
    assert (done.returncode, fault in done.stderr) == (2, True)
