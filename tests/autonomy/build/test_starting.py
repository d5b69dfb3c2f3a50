"""Bad input, and the stages that run once."""

import os
import pty
import subprocess
from pathlib import Path

import pytest

from tests.autonomy.build.driving import MANIFEST, branch, build, follow, in_turn, in_words, prompts
from tests.support.builds import CHECK, Builder, goal, put, submit
from tests.support.command import dexter, start
from tests.support.repos import commit, git, write
from tests.support.swarms import bash

QUESTIONS = [{"question": f"{word}?", "assumption": "Plain."} for word in ("Colour", "Size")]


def refused(done, words):
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert words in done.stderr.splitlines()[-1]


@pytest.mark.long
def test_bad_input_in_an_empty_folder_leaves_nothing(server, agent_dir):
    refused(build(), "There is no GOAL.md here")
    refused(build("make", "a", "game"), "takes one goal, as a file")
    refused(build("PLAN.md"), "PLAN.md")
    write("goal.md", "\ufeff\r\n \n")
    refused(build(), "is empty")
    write("goal.md", "x" * 2**21)
    refused(build(), "larger than 1 MB")
    write("goal.md")
    refused(build("--model", "nonesuch"), "nonesuch")
    refused(build("--worktree"), "has no commit")
    os.symlink("..", "specs")
    refused(build(), "specs is a file or a link")
    os.unlink("specs")
    with start("build", "--no-sandbox", text=True) as nobody:
        assert "Nobody is here" in nobody.communicate(timeout=30)[1]
    (agent_dir / "models.json").unlink()
    (agent_dir / "settings.json").unlink()
    refused(done := build(), "model")
    assert done.stderr.count("\n") == 1
    assert (os.listdir(), server.requests) == (["goal.md"], [])


@pytest.mark.parametrize("detached", [False, True])
@pytest.mark.sampled(1)
def test_bad_input_in_a_repository_leaves_it_as_it_was(server, detached):
    commit(".", {"main.py": ""})
    git("checkout", "-q", "--detach" if detached else "main")
    goal()

    def state():
        status = git("status", "--porcelain=v2", "--branch", "--ignored")
        return status, git("for-each-ref"), sorted(os.listdir())

    before = state()
    refused(build("--model", "anthropic/claude-opus-5-5"), "key")
    refused(build("--check", "pytset", *["--worktree"] * detached), "there is no program pytset")
    refused(build("--check", "sh none.sh"), "cannot run")
    assert (state(), server.requests) == (before, [])


def test_a_share_too_small_for_the_opening_is_raised_by_the_advice(server):
    goal()
    done = in_words("--max-item-tokens", "10")
    assert (done.returncode, server.requests) == (3, [])
    assert done.stdout.endswith(" --no-sandbox --max-item-tokens 20\n")


@pytest.mark.parametrize("how", ["terminal", "pipe", "auto"])
@pytest.mark.sampled(2)
def test_clarify_records_answers_and_otherwise_its_assumptions(server, how):
    goal()
    steps = [put("specs/clarifications.md", "Scope\n"), submit(questions=QUESTIONS * 2)]
    server.otherwise = Builder(clarify=lambda ask: steps)
    ours, theirs = pty.openpty() if how == "terminal" else reversed(os.pipe())
    os.write(ours, b"Blue\r\n" if how == "pipe" else b"Blue\n\n")
    if how != "terminal":
        os.close(ours)
    flags = ["--step", "--no-sandbox", *["--auto"] * (how == "auto")]
    with start("build", *flags, stdin=theirs, stdout=subprocess.DEVNULL, text=True) as process:
        said = process.communicate(timeout=60)[1]
    assert "Saved" not in said and git("for-each-ref", "refs/dexter") == ""
    for fd in [theirs, *[ours] * (how == "terminal")]:
        os.close(fd)
    assert (process.returncode, "Colour?" in said) == (3, how != "auto")
    assert Path("specs/clarifications.md").read_text().count("Colour?") == 1
    first = "Assumed: Plain." if how == "auto" else "The user says: Blue"
    recorded = git("show", "HEAD:specs/clarifications.md")
    assert recorded.endswith(f"- Colour? {first}\n- Size? Assumed: Plain.")


def test_a_build_in_a_package_surveys_it_chooses_its_check_and_stays_inside(server):
    old = {"pkg/main.py": "", "pkg/specs/007-old/spec.md": "", "pkg/tests/old.sh": "true\n"}
    commit(".", old | {"other/main.py": ""})
    goal("pkg")

    def choose(check):
        return [put(".specify/memory/constitution.md", "Rules\n"), submit(check=check)]

    wander = bash("echo : | tee ../other/main.py tests/old.sh")
    server.otherwise = model = Builder(
        clarify=in_turn([put("specs/clarifications.md", "Scope\n"), submit()]),
        constitution=in_turn(choose("nonesuch")),
        implement=lambda ask: [wander, *model.honest(ask)],
    )
    done = dexter("build", "--auto", "--no-sandbox", "--permissions", "unrestricted", cwd="pkg")
    assert done.returncode == 0, done.stderr
    assert "The project has code already" in prompts(model, "clarify")[0]
    assert prompts(model, "clarify")[0].endswith("specs/survey.md and specs/clarifications.md.")
    assert "It did not write specs/survey.md." in prompts(model, "clarify")[1]
    assert "there is no program nonesuch" in prompts(model, "constitution")[1]
    assert f"The check `{CHECK}` passes." in done.stdout
    assert "Existing tests that were changed: pkg/tests/old.sh." in done.stdout
    assert "Restored other/main.py" in done.stderr
    changed = git("diff", "--name-only", "main").split("\n")
    assert {"pkg/specs/008-alpha/spec.md", f"pkg/{MANIFEST}"} <= set(changed)
    assert all(name.startswith("pkg/") for name in changed)


def test_an_opening_stage_that_cannot_be_done_fails_the_run_which_can_go_on(server, after):
    after("constitution:0")
    circular = submit(features=[{"id": "a", "criteria": ["x"], "dependsOn": ["a"]}])
    server.otherwise = Builder(manifest_extraction=in_turn([circular], [circular]))
    done = dexter("build", "--no-sandbox", "--step")
    assert (done.returncode, MANIFEST.exists()) == (1, False)
    assert done.stdout.startswith(f"Failed on {branch()} at manifest_extraction.")
    assert "a depends on 'a', which is not an earlier feature" in done.stdout
    assert (follow(done, "To go on").returncode, MANIFEST.exists()) == (3, True)
    assert Path("specs/clarifications.md").exists()
