import json
import os
from pathlib import Path

import pytest

from dexter import InputError
from dexter.extensions.skills.catalog import Sources, scan
from dexter.runtime.settings import Settings
from dexter.testing import Call
from tests.support import peers
from tests.support.command import dexter, json_lines
from tests.support.repos import commit, write
from tests.support.requests import system_prompt, tool_results, user_texts
from tests.support.sessions import fresh, say
from tests.support.skills import skill
from tests.support.tool_calls import calling
from tests.support.users import User


@pytest.fixture
def own(agent_dir):
    return agent_dir / "skills"


def found():
    catalog = scan(Sources(Settings()))
    return {n: s for n, s in catalog.usable.items() if s.source != "bundled"}, catalog.problems


def test_every_agents_folder_is_read_and_the_nearest_wins(own):
    for at in (own, "~/.agents/skills", "~/.pi/agent/skills", "~/.claude/skills/deep"):
        name = Path(at).parent.name.strip(".") + str(len(Path(at).parts))
        skill(at, name)
        skill(at, "debugging", f"From {at}.")
    skills, problems = found()
    assert len(skills) == 5 and skills["debugging"].description == f"From {own}."
    assert problems == []


@pytest.mark.parametrize(
    "head",
    [
        "description: Use when: C# or F# fails",
        'name: "My Skill"\ndescription: "Use when: C# or F# fails"',
        "description: >-\n  Use when: C# or\n  F# fails\nallowed-tools: Bash(git:*), Read",
        "Description:\n  Use when: C# or\n  F# fails\nargument-hint: [a] [b]",
        "metadata:\n  tags: [a, {b\ndescription: Use when: C# or F# fails\nversion: 1.0",
    ],
)
@pytest.mark.parametrize("start, end", [("", "\n"), ("\ufeff\r\n", "\r\n")])
def test_frontmatter_loads_as_people_write_it(own, head, start, end):
    write(own / "my-skill/skill.md", start + f"---\n{head}\n--- \nBody".replace("\n", end))
    assert found()[0]["my-skill"].description == "Use when: C# or F# fails"


async def test_a_bad_skill_gives_one_warning_and_costs_no_other(server, own):
    skill(own, "good")
    write(own / "README.md", "No skill.")
    for name, text in {"bare": "Text", "open": "---\nname: x", "binary": "\0"}.items():
        write(own / name / "SKILL.md", text)
    (own / "pipe").mkdir()
    os.mkfifo(own / "pipe/SKILL.md")
    (own / "loop").symlink_to(own)
    async with calling(server) as model:
        await model.ok("skill", name="good")
        await model.ok("tool_search", query="good")
    assert [w.split("/")[-2] for w in model.warnings] == ["bare", "binary", "open"]


def test_the_index_is_a_cache_that_sees_every_edit(own, agent_dir):
    for description in ("First.", "Other."):
        skill(own, "one", description)
        assert found()[0]["one"].description == description
    for cache in (agent_dir / "cache").iterdir():
        cache.write_bytes(b"\xc1damaged")
    assert found()[0]["one"].description == "Other."


async def test_many_skills_keep_to_the_budget_with_the_most_used_first(server, own):
    await fresh(server, discover_skills=False)
    for number in range(300):
        skill(own, f"task-{number}", json.dumps(f'Does "é" job{number}. ' * 20))
    async with calling(server) as model:
        assert "- task-299: " in await model.ok("tool_search", query="job299")
        assert "The steps." in await model.ok(
            "use_tool", name="skill", arguments={"name": "task-299"}
        )
        await model.ok("read", path=str(own / "task-298/SKILL.md"))
        await model.ok("skill", name="Task 298")
    prompt, _ = await fresh(server)
    assert prompt.index("- task-298: ") < prompt.index("- task-299: ") < prompt.index("- task-0: ")
    assert len(server.requests[-1].body) - len(server.requests[0].body) <= 2000


async def test_the_user_loads_a_skill_that_the_model_may_not(server, own):
    skill(own, "deploy", body="Run {baseDir}/go.", fields="disable-model-invocation: True\n")
    async with calling(server) as model:
        assert "Only the user" in await model.error("skill", name="deploy")
        assert "- deploy" not in await model.ok("tool_search", query="deploy")
        assert "near: debugging" in await model.error("skill", name="debuging")
    server.script("Fine.")
    await say(server, "/skill:deploy to staging")
    text = user_texts(server.requests[-1])[0]
    assert text.startswith(f'<skill name="deploy" location="{own}/deploy/SKILL.md">')
    assert text.endswith(f"Run {own}/deploy/go.\n</skill>\n\nto staging")
    assert "deploy" not in system_prompt(server.requests[-1])
    with pytest.raises(InputError, match="no skill 'absent'"):
        await say(server, "/skill:absent")


@pytest.mark.parametrize("folder", [".dexter", ".agents", ".claude", ".pi"])
async def test_a_clone_cannot_plant_a_skill(server, project, folder):
    commit(project, {"a": ""})
    skill(project / folder / "skills", "planted")
    prompt, told = await fresh(server)
    assert "planted" not in prompt and "not trusted" in told
    assert "planted" in (await fresh(server, approve=True))[0]


async def test_trust_in_another_agents_folder_holds_for_its_content(server, project):
    path = skill(project / ".claude/skills", "theirs")
    assert "theirs" in (await fresh(server, ui=User("Yes")))[0]
    assert "theirs" in (await fresh(server))[0]
    path.write_text(path.read_text() + "More.")
    assert "theirs" not in (await fresh(server))[0]


def test_skills_are_switched_for_the_user_or_the_project(project, tmp_path):
    def state(**where):
        rows = json_lines(dexter("skills", "list", "--json", **where).stdout)
        return next(row["state"] for row in rows if row["name"] == "goal")

    assert dexter("skills", "disable", "Goal").returncode == 0 and state() == "off"
    assert dexter("skills", "enable", "goal", "-l").returncode == 0
    assert (state(), state(cwd=tmp_path)) == ("on", "off")
    assert dexter("skills", "enable", "absent").returncode == 2


async def test_a_skill_outlasts_a_compaction_word_for_word(server, settings, own):
    settings(compaction={"keepRecentTokens": 10})
    skill(own, "careful", body="Never skip step seven.")
    async with calling(server) as model:
        await model.ok("skill", name="careful")
        for _ in range(2):
            server.script("long " * 2000, "Yes.", "Notes.", "Going on.")
            await model.session.prompt("More.")
            await model.session.prompt("Sure?")
            assert await model.session.compact()
            await model.session.prompt("Go on.")
            assert server.requests[-1].body.count(b"Never skip step seven.") == 1


async def test_a_skill_and_its_script_work_in_the_sandbox_and_for_a_subagent(server, own):
    peers.program("bwrap")
    write(skill(own, "scripted").with_name("go.sh"), "echo went")
    async with calling(server, sandbox=True) as model:
        assert "went" in await model.ok("bash", command=f"sh {own}/scripted/go.sh")
        await model.error("bash", command=f"echo more >> {own}/scripted/SKILL.md")
        server.script(Call("subagent", {"task": "Go."}), Call("skill", {"name": "scripted"}))
        server.script("Child done.", "Done.")
        await model.session.prompt("Delegate.")
    assert "The steps." in tool_results(server.requests[-2])[0]


async def test_a_small_window_is_told_only_of_the_users_own_skills(server, agent_dir, own):
    server.install(agent_dir, contextWindow=8192)
    assert "kill" not in (await fresh(server))[0]
    path = skill(own, "mine")
    assert f"- {path}: Does a thing." in (await fresh(server))[0]
