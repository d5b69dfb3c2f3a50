"""Roles: the shipped ones, the user's and the project's."""

from pathlib import Path

import pytest
from msgspec.structs import replace

import dexter as sdk
from dexter.swarm.roles import Roles
from dexter.system.errors import InputError
from dexter.testing import Call
from tests.support.command import dexter
from tests.support.repos import write
from tests.support.swarms import bash, by_prompt, tools_of

CLEAN = "---\nname: Poet\ndescription: Use when: verse\ntools: read, ls\n---\nRhyme.\n"


def as_agent(server, agent, *flags, script=()):
    server.otherwise = by_prompt(
        parent=[Call("subagent", {"task": "part", "agent": agent})], part=script
    )
    return dexter(*flags, "-p", "parent")


def test_six_roles_ship():
    roles = Roles(None, pytest.fail)
    for name in ("scout", "planner", "reviewer", "worker", "claude-code", "codex"):
        assert roles.named(name).description


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("---\n", "--- \n\n"),
        CLEAN.replace("tools: read, ls", "Tools:\n  - Read\n  - LS"),
        CLEAN.replace("read, ls", "[read, ls]"),
        CLEAN.replace("tools:", "model:\ntools:"),
    ],
)
def test_a_role_is_the_same_however_it_is_saved(agent_dir, saved):
    def cast(text):
        write(agent_dir / "agents" / "verse.md", text)
        task = Roles(None, pytest.fail).cast(sdk.Task("x", agent="poet"))
        return replace(task, tools=[name.lower() for name in task.tools])

    assert cast(saved) == cast(CLEAN)


def test_a_roles_keywords_may_be_in_any_case(agent_dir):
    fields = "Thinking: High\npermissions: Read-Only\nisolation: WORKTREE\nharness: Codex"
    write(agent_dir / "agents" / "loud.md", f"---\n{fields}\n---\n")
    role = Roles(None, pytest.fail).named("loud")
    chosen = role.thinking, role.permissions, role.isolation, role.harness
    assert chosen == ("high", "read-only", "worktree", "codex")


def test_an_empty_list_of_tools_gives_none(server, agent_dir):
    write(agent_dir / "agents" / "thinker.md", "---\ntools: []\n---\nOnly think.")
    assert "thinker 1: done" in as_agent(server, "thinker").stdout
    assert tools_of(server.requests[1]) == []


def test_an_empty_file_does_not_give_a_shipped_role_every_right(agent_dir):
    write(agent_dir / "agents" / "scout.md", "\n")
    with pytest.raises(InputError, match="defines no role"):
        Roles(None, lambda warning: None).named("scout")


def test_a_role_gives_its_prompt_and_tools(server, agent_dir):
    write(agent_dir / "agents" / "verse.md", CLEAN.replace("read, ls", "Read, LS"))
    assert "Poet 1: done" in as_agent(server, "poet").stdout
    assert tools_of(server.requests[1]) == ["read", "ls"]
    assert server.requests[1].json["messages"][0]["content"].count("Rhyme.") == 1


def test_a_users_file_replaces_a_shipped_role(server, agent_dir):
    write(agent_dir / "agents" / "scout.md", "Only count lines.")
    as_agent(server, "scout")
    assert b"Only count lines." in server.requests[1].body
    assert b"You are a scout" not in server.requests[1].body


def test_a_broken_file_does_not_fall_back_to_the_shipped_role(server, agent_dir):
    path = write(agent_dir / "agents" / "worker.md", "---\npermissions: readonly\n---\n")
    assert str(path) in as_agent(server, "worker").stdout
    assert len(server.requests) == 2


def test_a_role_whose_model_is_unknown_stops_the_other_tasks_too(server, agent_dir):
    write(agent_dir / "agents" / "lost.md", "---\nmodel: scripted/none\n---\n")
    tasks = [{"task": "plain"}, {"task": "part", "agent": "lost"}]
    server.otherwise = by_prompt(parent=[Call("subagent", {"tasks": tasks})])
    assert dexter("-p", "parent").stdout.startswith("Not run. Task 2: There is no model")
    assert len(server.requests) == 2


def test_a_projects_roles_need_trust(server):
    write(".dexter/agents/local.md", "Local rules.")
    assert "no agent 'local'" in as_agent(server, "local").stdout
    assert "local 1: done" in as_agent(server, "local", "--approve").stdout


def test_a_scout_searches_and_cannot_write(server):
    write("a.txt", "needle\n")
    script = [Call("grep", {"pattern": "needle"}), bash("echo x > a.txt")]
    as_agent(server, "scout", script=script)
    assert b"a.txt:1" in server.requests[2].body
    assert Path("a.txt").read_text() == "needle\n"


async def test_the_sdk_runs_a_task_in_a_role(server):
    server.script("A plan.")
    result = await sdk.run(sdk.Task("plan it", agent="planner"))
    assert (result.answer, result.model) == ("A plan.", "scripted/model")
    assert "write" not in tools_of(server.requests[0])
