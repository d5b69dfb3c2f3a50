"""Pauses, clones and kills. DEXTER_VORTEX_KILLS adds runs that are killed at seeded instants."""

import random
from pathlib import Path

import pytest

from tests.support.command import start
from tests.support.environment import OUTER
from tests.support.repos import commit, git
from tests.support.supervised import saved
from tests.support.vortices import (
    EVAL,
    Improver,
    assert_log_agrees_with_git,
    scored,
    scoring,
    subjects,
    vortex,
)
from tests.support.waiting import wait_until

QUICK = (*EVAL, "--eval-runs", "2")
KILLS = int(OUTER.get("DEXTER_VORTEX_KILLS", 0))
WRITING = ("update-ref", "commit-tree", "read-tree", "write-tree", "update-index")


@pytest.mark.long
def test_a_pause_a_corrected_eval_a_cap_and_a_fresh_clone(server, agent_dir, tmp_path, monkeypatch):
    scored(5)
    pause = agent_dir / "PAUSE"
    model = Improver(scoring(7), scoring(6), scoring(9))
    server.otherwise = lambda request: pause.touch() or model(request)
    done = vortex(*QUICK, "--target", "90", "--iterations", "2")
    assert (done.returncode, done.report["status"], done.report["best"]) == (3, "paused", 7)

    pause.unlink()
    server.otherwise = model
    commit(".", {"eval.sh": "echo $(sh code.sh)0\n"}, "Correct the eval")
    done = vortex(*EVAL, "--max-tokens", "1")
    assert (done.returncode, done.report["baseline"]) == (3, 70)
    assert "measured again, since the branch has new commits" in done.stderr

    done = vortex(*EVAL, "--max-tokens", "1m")
    assert (done.returncode, done.verdicts) == (1, ["baseline", "kept", "baseline", "worse"])
    assert Path("POSTMORTEM.md").exists()
    assert_log_agrees_with_git()

    git("clone", "-q", "--depth", "1", Path.cwd().as_uri(), tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    resumed = vortex(*EVAL, "--iterations", "3")
    assert (resumed.returncode, resumed.report["run"]) == (0, done.report["run"])
    assert "Its score, 60, is worse than 70" in model.prompts[3]
    assert not Path("POSTMORTEM.md").exists()


@pytest.mark.long
def test_a_later_run_removes_an_old_postmortem_but_not_the_users(server):
    ours = ".dexter/vortex/POSTMORTEM.md"
    scored(5, **{"POSTMORTEM.md": "Mine\n"})
    server.otherwise = Improver(scoring(4))
    assert vortex(*QUICK, "--iterations", "1").report["postmortem"] == ours
    server.otherwise = Improver(scoring(9))
    assert vortex(*QUICK, "--new", "--target", "9").returncode == 0
    assert (Path(ours).exists(), Path("POSTMORTEM.md").read_text()) == (False, "Mine\n")
    assert_log_agrees_with_git()


def instants(seed):
    """Calls of git, at each of which the same run is killed."""
    if not seed:  # while a change is on trial, and between its commit and its branch's move
        return [("update-ref", 2, "after"), ("update-ref", 3, "before")]
    chance = random.Random(seed)
    calls = (chance.choice([("any", 90), (chance.choice(WRITING), 6)]) for _ in range(3))
    when = ("before", "inside", "after")
    return [(word, chance.randint(1, most), chance.choice(when)) for word, most in calls]


@pytest.mark.parametrize("seed", range(KILLS + 1))
def test_after_kills_the_log_agrees_with_git_and_no_work_is_lost(server, held_git, seed):
    scored(5)
    server.otherwise = Improver(scoring(7), scoring(3), scoring(9))
    flags = (*QUICK, "--target", "9")
    for instant in instants(seed):
        held_git.at(*instant)
        with start("vortex", "--no-sandbox", *flags) as process:
            wait_until(lambda: held_git.held.exists() or process.poll() is not None)
            process.kill()
        assert seed or held_git.held.exists()
        held_git.held.unlink(missing_ok=True)
    held_git.at("none", 0, "none")
    done = vortex(*flags)
    assert (done.returncode, done.verdicts) == (0, ["baseline", "kept", "worse", "kept"])
    assert len(subjects()) == 6
    assert "echo 3" in saved("code.sh")
    assert_log_agrees_with_git()
