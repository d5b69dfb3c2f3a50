"""Stop is pause, and what a user may do meanwhile."""

import signal
from pathlib import Path

import pytest

from dexter.testing import Reply
from tests.autonomy.build.driving import (
    MANIFEST,
    branch,
    build,
    edit_manifest,
    follow,
    in_turn,
    in_words,
    prompts,
)
from tests.support.builds import FLAGS, Builder, checkpoints, put, undisturbed
from tests.support.command import start
from tests.support.repos import commit, git, write
from tests.support.swarms import HANG, bash
from tests.support.waiting import wait_until


def test_step_and_max_cycles_pause_and_the_report_says_how_to_go_on(server, after):
    after("tasks:1")
    server.otherwise = Builder()
    stepped = in_words("--step")
    assert (stepped.returncode, checkpoints()[-1]) == (3, "implement:1")
    assert stepped.stdout.startswith(f"Paused on {branch()} before verify.\n--step pauses")
    assert "[1/2 alpha] implement ($0" in stepped.stderr
    assert (follow(stepped, "To go on").returncode, checkpoints()[-1]) == (3, "verify:1")

    capped = build("--max-cycles=1")
    assert (capped.returncode, capped.statuses) == (3, {"alpha": "built", "beta": "pending"})
    still = in_words()
    assert (still.returncode, checkpoints()[-1]) == (3, "learnings:1")
    assert follow(still, "To go on, with a higher cap").returncode == 0
    assert checkpoints() == undisturbed(2)


def test_a_cap_covers_all_resumes_but_a_clone_starts_a_new_count(server, after, tmp_path):
    after("tasks:2")
    costly = Reply(calls=[bash("echo half > beta.txt")], input_tokens=300_000)
    server.otherwise = Builder(implement=in_turn([costly]))
    first = in_words("--max-cost", "0.91", "--", "GOAL.md")
    assert (first.returncode, checkpoints()[-1], git("status", "-s")) == (3, "tasks:2", "")
    assert "Cost: $0.90" in first.stdout
    again = build()
    assert (again.returncode, again.report["cap"], len(server.requests)) == (3, "$0.91", 1)

    git("clone", "-q", ".", clone := tmp_path / "clone")
    there = build("--max-cost", "0.5", cwd=clone)
    assert (there.returncode, checkpoints(cwd=clone)) == (0, undisturbed(2))
    assert first.stdout.endswith("--no-sandbox --max-cost 1.82 -- GOAL.md\n")
    assert follow(first, "To go on").returncode == 0


def test_ctrl_c_reports_and_a_resume_from_another_branch_does_only_that_phase_again(server, after):
    after("plan:2")
    name, cut = branch(), [put("half.txt", "half"), HANG]
    server.otherwise = model = Builder(phases=3, implement=in_turn(None, cut))
    with start("build", *FLAGS, "--no-sandbox", text=True) as process:
        wait_until(Path("half.txt").exists)
        process.send_signal(signal.SIGINT)
        report, progress = process.communicate(timeout=30)
    assert process.returncode == 130
    assert report.startswith(f"Paused on {name} before implement.\nIt was interrupted.\n")
    assert "implement, phase 2 of 3" in progress
    assert git("status", "--porcelain") == ""

    git("checkout", "-q", "-b", "mine", "HEAD~3")
    assert (build().returncode, branch()) == (0, name)
    assert [ask.phase for ask in model.asks if ask.step == "implement"] == [1, 2, 2, 3]
    assert {ask.folder for ask in model.asks} == {"specs/002-beta"}
    assert checkpoints() == undisturbed(2)


def test_edits_to_the_manifest_in_a_pause_decide_what_is_built(server, after):
    after("tasks:2")
    sound = MANIFEST.read_text()
    MANIFEST.write_text(sound.replace('"beta"', '"alpha"'))
    refused = build()
    assert (refused.returncode, server.requests) == (2, [])
    assert "cannot be used (two features have the id alpha); correct it." in refused.stderr

    MANIFEST.write_text(sound)
    edit_manifest(list.pop)
    edit_manifest(lambda features: features[0]["criteria"].append("It says more"))
    more = bash("echo grep -qx more alpha.txt > tests/alpha.sh")
    server.otherwise = model = Builder(
        tasks=lambda ask: [*(steps := model.honest(ask))[:1], more, *steps[1:]],
        implement=lambda ask: [bash("echo more >> alpha.txt")],
    )
    done = build()
    assert (done.returncode, done.statuses) == (0, {"alpha": "proven"})
    assert {ask.folder for ask in model.asks} == {"specs/003-alpha"}
    assert "It is described in specs/001-alpha" in prompts(model, "specify")[0]
    assert "beta" not in git("ls-files") and "aside-002-beta" in git("branch")


@pytest.mark.long
def test_a_finished_build_only_reports_and_its_report_follows_the_tree(server, after):
    after("learnings:2")
    tip, name = git("rev-parse", "HEAD"), branch()
    git("switch", "-qc", "mine")
    done = in_words()
    assert f"the checkout moves from mine to {name}" in done.stderr
    assert (done.returncode, git("rev-parse", "HEAD")) == (0, tip)
    assert done.stdout.endswith(f"To merge it: dexter timeline promote {name} --no-sandbox\n")

    commit(".", {"beta.txt": "no\n", "tests/beta.sh": "test -f beta.txt\n"})
    broken = in_words()
    assert (broken.returncode, server.requests) == (1, [])
    assert "broken  beta" in broken.stdout and "To merge it" not in broken.stdout
    assert "passes only with the changes to tests/beta.sh" in broken.stdout
    commit(".", {"beta.txt": "ok\n"})
    assert follow(broken, "Once you have committed a repair").returncode == 0

    write("GOAL.md", "Something else.\n")
    server.otherwise = Builder()
    assert "add --new" in build().stderr
    new = in_words("--new", "--step")
    assert branch() != name and Path(".dexter/goal.md").read_text() == "Something else.\n"
    follow(new, "To go on")
    assert checkpoints(f"{name}..") == ["clarify:0", "constitution:0"]
