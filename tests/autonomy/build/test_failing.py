"""Fixes, a replan, and setting a feature aside."""

import re
from pathlib import Path

from dexter.testing import Failure, Reply
from tests.autonomy.build.driving import (
    branch,
    build,
    edit_manifest,
    follow,
    in_turn,
    in_words,
    only,
    prompts,
)
from tests.support.builds import Builder, acceptance, put, submit
from tests.support.repos import git
from tests.support.swarms import bash


def alpha_tested_by(test):
    calls = [put("specs/001-alpha/tasks.md", "Tasks\n"), put("tests/alpha.sh", test)]
    return [Reply(calls=calls), submit(acceptance=acceptance("alpha"))]


def test_each_rung_is_tried_before_a_feature_is_set_aside_and_retry_takes_it_up(server, after):
    after("plan:1")
    needy = {"id": "gamma", "criteria": ["ok"], "dependsOn": ["alpha"]}
    edit_manifest(lambda features: features.insert(1, needy))

    def writing(*words):
        return in_turn(*([bash(f"echo {word} > alpha.txt; echo x >> tries")] for word in words))

    server.otherwise = model = Builder(
        tasks=only("alpha", *alpha_tested_by("cat alpha.txt; grep -qx ok alpha.txt")),
        implement=writing("one", "five"),
        fix=writing("two", "three", "four", "six", "six", "five"),
        gap_analysis=lambda ask: [submit(decision="RESUME_FEATURE", reason="It is a typo.")],
    )
    done = in_words()
    assert [ask.step for ask in model.asks if ask.feature == "alpha"] == [
        *("tasks", "implement", "fix", "fix", "fix"),
        *("gap_analysis", "fix", "fix"),
        *("plan", "tasks", "implement", "fix"),
    ]
    assert "<output>\none\n</output>" in prompts(model, "fix")[0]
    assert "It is a typo." in prompts(model, "fix")[3]
    aside = f"{branch()}-aside-001-alpha"
    output = Path(re.search(r"The details are in (.*)\.", done.stdout)[1])
    assert (done.returncode, output.read_text()) == (1, "five\n")
    assert done.stdout.startswith(f"""Finished on {branch()}: 1 of 3 proven.

  set aside  alpha: A file
             For alpha, the acceptance command `sh tests/alpha.sh` exited with 1.
             The details are in {output}.
             Its work is on {aside}.
  blocked    gamma: gamma
             It depends on alpha.
  proven     beta: A file
             `sh tests/beta.sh` failed before it was built, and passes now.
""")
    assert git("show", f"{aside}:alpha.txt") == "five"
    assert "alpha" not in git("ls-files") and not Path("tries").exists()

    server.otherwise = Builder()
    again = follow(done, "To try again")
    assert (again.returncode, "3 of 3 proven" in again.stdout) == (0, True)
    assert git("show", f"{aside}:alpha.txt") == "five"


def test_a_wrong_test_is_rewritten_only_by_a_replan_and_the_report_says_so(server, after):
    after("plan:1")
    edit_manifest(list.pop)
    server.otherwise = model = Builder(
        tasks=in_turn(alpha_tested_by("grep -qx wrong alpha.txt")),
        fix=lambda ask: [bash("echo grep -qx ok alpha.txt > tests/alpha.sh")],
    )
    done = build()
    assert (done.returncode, done.statuses) == (0, {"alpha": "proven"})
    assert model.steps()[:5] == ["tasks", "implement", "fix", "gap_analysis", "plan"]
    assert "Restored tests/alpha.sh" in done.stderr
    assert "The plan is wrong." in prompts(model, "plan")[0]
    assert done.report["features"][0]["notes"] == ["A replan replaced its first acceptance tests."]
    assert done.report["notes"] == ["The manifest was edited after it was made."]


def test_the_verifier_can_fail_a_feature_but_neither_pass_nor_repair_it(server, after):
    after("tasks:2")
    server.otherwise = model = Builder(
        implement=lambda ask: [bash("echo no > beta.txt")],
        fix=in_turn(None, [bash("echo docs > README")]),
        verify=in_turn([put("README", "mine"), submit(failures=["No README", "No help"])]),
    )
    assert build().returncode == 0
    assert model.steps() == ["implement", "fix", "verify", "fix", "verify", "learnings"]
    assert "- No README\n- No help" in prompts(model, "fix")[1]
    assert "It says ok" in prompts(model, "verify")[0]
    assert git("log", "--format=%s", "--", "README") == "dex: fix applied [cycle:2] [feature:beta]"


def test_a_feature_without_acceptance_is_unproven_and_passes_only_if_that_is_allowed(server, after):
    after("plan:2")
    none = [put("specs/002-beta/tasks.md", "Tasks\n"), submit(acceptance=None)]
    server.otherwise = Builder(tasks=lambda ask: none)
    done = in_words()
    assert done.returncode == 1
    assert "unproven  beta: A file\n            It has no acceptance command." in done.stdout
    assert "--no-sandbox --allow-unproven\n" in done.stdout
    allowed = build("--allow-unproven")
    assert (allowed.returncode, allowed.statuses) == (0, {"alpha": "proven", "beta": "unproven"})


def test_a_feature_that_uses_up_its_share_is_set_aside_and_the_next_has_its_own(server, after):
    after("tasks:1")
    costly = Reply(calls=[bash("echo half > alpha.txt")], input_tokens=400_000)
    server.otherwise = Builder(implement=only("alpha", costly))
    done = build("--max-item-cost", 1)
    assert done.statuses == {"alpha": "set aside", "beta": "proven"}
    alpha = done.report["features"][0]
    assert "share" in alpha["reason"] and "--max-item-cost" in alpha["notes"][0]
    assert git("show", f"{alpha['branch']}:alpha.txt") == "half"


def test_a_refused_key_fails_the_run_and_uses_no_attempt(server, after):
    after("verify:2")
    tip, server.otherwise = git("rev-parse", "HEAD"), Failure(401, "bad key")
    done = in_words("--model", "scripted/model", "--api-key", "secret-word")
    assert (done.returncode, git("rev-parse", "HEAD")) == (1, tip)
    assert done.stdout.startswith(f"Failed on {branch()} at learnings.\n")
    assert "secret-word" not in done.stdout and "--api-key KEY" in done.stdout
    assert "proven " not in done.stdout.replace("is proven only", "")


def test_a_phase_that_fails_the_quick_check_is_done_again_on_top_of_its_work(server, after):
    after("plan:2")
    server.otherwise = model = Builder(
        phases=2, implement=in_turn([put("bad", "")], [bash("mv bad good")])
    )
    assert build("--quick-check", "test ! -e bad").returncode == 0
    assert [ask.phase for ask in model.asks if ask.step == "implement"] == [1, 1, 2]
    assert "The quick check `test ! -e bad` exited with 1" in prompts(model, "implement")[1]
    assert "good" in git("ls-files")
