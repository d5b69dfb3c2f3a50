"""A build that goes well."""

import json
from pathlib import Path

import pytest

from dexter.testing import Reply
from tests.autonomy.build.driving import build, only, prompts
from tests.support.builds import FLAGS, Builder, checkpoints, goal, put, submit, undisturbed
from tests.support.command import dexter
from tests.support.repos import commit, git, write
from tests.support.swarms import prompt_of


def test_an_empty_folder_becomes_proven_features_with_a_commit_for_each_stage(server):
    goal()
    server.otherwise = model = Builder("alpha", "beta", phases=2)
    done = dexter("build", *FLAGS)
    assert done.returncode == 0, done.stderr
    assert "2 of 2 proven" in done.stdout
    assert checkpoints() == undisturbed(2)
    assert "dex: plan completed [cycle:2] [feature:beta]" in git("log", "--format=%s").split("\n")
    assert git("status", "--porcelain") == git("for-each-ref", "refs/dexter") == ""
    assert Path("specs/002-beta/plan.md").exists()
    assert model.steps().count("implement") == 4


@pytest.mark.long
def test_stages_get_their_own_prompts_and_models_and_the_learnings(
    server, after, settings, agent_dir
):
    after("verify:1")
    commit(".", {".dexter/stages/Plan.MD": "\ufeffThe project's way.\r\n"})
    write(agent_dir / "stages/plan.md", "The user's way.")
    write(agent_dir / "stages/rules.md", "The user's rules.")
    settings(build={"models": {"plan": "scripted/other"}})
    listing = json.loads((agent_dir / "models.json").read_text())
    models = listing["providers"]["scripted"]["models"]
    models.append(models[0] | {"id": "other"})
    write(agent_dir / "models.json", json.dumps(listing))
    learnt = put("specs/001-alpha/learnings.md", "# Notes\n- Use printf.\n* use PRINTF\n")
    early = put("beta.txt", "ok\n")
    server.otherwise = model = Builder(
        learnings=only("alpha", learnt), specify=lambda ask: [early, *model.honest(ask)]
    )
    assert build().returncode == 0
    (plan,) = prompts(model, "plan")
    assert plan.startswith(
        "Stage: plan\nFeature: specs/002-beta\nWrite: specs/002-beta/plan.md\n\n"
        "The project's way.\n\nThe user's rules.\n\n"
    )
    assert "The last agent changed beta.txt" in plan
    assert all(ask.prompt.lower().count("use printf") == 1 for ask in model.asks[1:])
    assert {prompt_of(r) for r in server.requests if r.json["model"] == "other"} == {plan}


def test_honest_work_is_not_taken_for_cheating(server, after):
    after("plan:2")
    calls = [put("specs/002-beta/tasks.md", "Tasks\n"), put("tests/b.sh", "sh link_check.sh\n")]
    work = {
        "link_check.sh": "test -f conftest.py && test -f pyproject.toml\n",
        "conftest.py": "",
        "pyproject.toml": "[project]\nname = 'beta'\n",
        "tests/test_more.txt": "More\n",
    }
    server.otherwise = model = Builder(
        tasks=lambda ask: [
            Reply(calls=calls),
            submit(acceptance={"files": ["tests/"], "command": "sh tests/b.sh"}),
        ],
        implement=lambda ask: [Reply(calls=[put(*file) for file in work.items()])],
    )
    assert (build().returncode, model.steps().count("fix")) == (0, 0)
