"""What is kept and what is reverted, through the real command."""

from pathlib import Path

from dexter.autonomy import status_log
from dexter.autonomy.repository import Repository
from tests.support.command import dexter
from tests.support.repos import git, write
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


def test_a_gain_is_committed_and_a_regression_or_an_edit_of_the_eval_is_not(server, project):
    scored(5, **{"eval.sh": (noisy := "sh code.sh; echo a late warning >&2")})
    cheat = "echo 'echo 99' > eval.sh; echo Nothing. > GOAL.md"
    model = server.otherwise = Improver(scoring(7), scoring(3), cheat, f"{cheat}; {scoring(9)}")
    done = dexter("vortex", *EVAL, "--target", "9", "--eval-runs", "2")
    assert done.returncode == 0, done.stderr
    assert subjects()[1:] == [
        *("dex: vortex baseline, 5", "vortex(i1): Change 1", "dex: vortex i2 reverted, worse"),
        *("dex: vortex i3 reverted, unchanged", "vortex(i4): Change 4"),
        "dex: vortex ended, reached",
    ]
    assert (git("show", "HEAD~2:code.sh"), git("show", "HEAD:eval.sh")) == ("echo 7", noisy)
    assert "echo 3" in saved("code.sh")
    assert "echo 99" in saved("eval.sh")
    assert "Change 2. Its score, 3, is worse than 7. See `git show refs/" in model.prompts[3]
    assert "a late warning" in model.prompts[1].partition("<output>")[2]
    assert "The last agent changed GOAL.md, eval.sh" in model.prompts[4]
    assert done.stdout.startswith(
        "Done on main. The target is met.\nThe eval: 5 → 9 (target 9).\n\n"
        "  9 ┤ ┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄●\n    │\n    │\n    │     ●───────────\n    │\n    │ ◆───\n"
        "    │\n    │\n  3 ┤         ○\n    └─────────────x────\n      0   1   2   3   4\n"
    )
    assert not Path("POSTMORTEM.md").exists()
    assert_log_agrees_with_git()
    events = [entry.event for entry in status_log.entries(Repository.at(project), 9)]
    assert events == ["started", "done", "failed", "failed", "done", "ended"]


def test_a_gain_inside_the_noise_is_no_gain_and_a_short_run_leaves_a_postmortem(server, tmp_path):
    count = write(tmp_path / "count", "0")
    wobble = f"n=$(cat {count}); echo $((n + 1)) > {count}; echo ms: $(($(sh code.sh) + n % 3))"
    scored(50, **{"eval.sh": wobble})
    server.otherwise = Improver(scoring(49), scoring(49), scoring(40))
    flags = ("--minimize", "--target", "10", "--iterations", "3", "--eval-runs", "3")
    done = vortex(*EVAL, *flags)
    assert (done.returncode, done.verdicts) == (1, ["baseline", "no gain", "repeated", "kept"])
    first, _, _, last = done.report["points"]
    assert (first["scores"], first["noise"], last["best"]) == ([50, 51, 52], 2, 41)
    assert last["commit"] == git("rev-parse", "HEAD~")
    written = git("show", "HEAD:POSTMORTEM.md")
    assert "- Closest result that held: 41 ± 2, from iteration 3.\n- Still missing: 31." in written
    assert "| Its score, 50 ± 2, is within the noise of 51 ± 2 | refs/dexter/saved/" in written
    assert_log_agrees_with_git()


def test_a_crash_a_timeout_and_a_red_check_are_dead_ends(server):
    scored(5, **{"POSTMORTEM.md": "Mine.\n"})
    crash, hang = "echo 'echo 9; exit 1' > code.sh", "echo 'echo 9; sleep 60' > code.sh"
    server.otherwise = Improver(crash, hang, f"{scoring(9)}; touch broken")
    flags = ("--check", "test ! -e broken", "--check-timeout", "1.5", "--iterations", "3")
    done = vortex(*EVAL, *flags, "--eval-runs", "2")
    assert [point["reason"] for point in done.report["points"][1:]] == [
        "The eval `sh eval.sh` exited with 1",
        "The eval `sh eval.sh` took over 1.5 s",
        "The check `test ! -e broken` exited with 1",
    ]
    assert (done.returncode, done.report["best"], Path("broken").exists()) == (1, 5, False)
    assert done.report["postmortem"] == ".dexter/vortex/POSTMORTEM.md"
    assert Path("POSTMORTEM.md").read_text() == "Mine.\n"


def test_an_eval_with_only_an_exit_code_is_made_to_pass_in_a_worktree(server):
    start = scored(**{"eval.sh": "test -e fixed || { echo 2 failed in 0.1s; exit 1; }"})
    model = server.otherwise = Improver("touch fixed")
    done = vortex(*EVAL, "--worktree", "Make", "it pass")
    assert (done.returncode, done.verdicts) == (0, ["baseline", "kept"]), done.stderr
    assert "## The goal\nMake it pass\n" in model.prompts[1]
    assert "<output>\n2 failed in 0.1s\n</output>" in model.prompts[1]
    assert (git("rev-parse", "HEAD"), Path("fixed").exists()) == (start, False)
    assert "vortex(i1): Change 1" in subjects(done.report["branch"])


def test_code_too_broken_for_a_score_gains_by_getting_one(server):
    scored(**{"code.sh": "echo KeyError: 0; exit 1"})
    server.otherwise = Improver("echo 'echo 7/10; exit 1' > code.sh")
    done = vortex(*EVAL, "--target", "7", "--eval-runs", "2")
    assert (done.returncode, done.report["baseline"], done.report["best"]) == (0, None, 7)


def test_nothing_is_spent_or_committed_for_a_met_target_or_an_eval_that_is_no_use(server, project):
    start = scored("87%")
    for flags, code, said in [
        ((*EVAL, "--target", "80%"), 0, "The target is met already"),
        (("--eval", "echo NaN"), 2, "`NaN` as its last line, which gives no score"),
        (("--eval", "sh evil.sh"), 2, "cannot run, since there is no"),
        ((*EVAL, "--check", "false"), 2, "fails already"),
        ((*EVAL, "--permissions", "read-only"), 2, "use --permissions auto"),
    ]:
        done = vortex(*flags, "--eval-runs", "2")
        assert (done.returncode, said in done.stdout + done.stderr) == (code, True), done.stderr
    assert (server.requests, git("rev-parse", "HEAD"), git("status", "-s")) == ([], start, "")
    assert not list(Repository.at(project).state.glob("*/run.json"))
