"""A lane gets no more rights, keys or money than its parent has, or else is refused."""

import json
import os
from pathlib import Path

import msgspec
import pytest

import dexter as sdk
from dexter.runtime.settings import Settings
from dexter.swarm.lanes import admit
from dexter.system.errors import InputError
from dexter.testing import Call, Reply, ScriptedServer
from tests.support.command import DEXTER, dexter
from tests.support.fanouts import listed
from tests.support.lanes import KEYS, delegate, every_lane, point_at, shell, task
from tests.support.repos import write
from tests.support.swarms import bash, results_in, tools_of

PLANNING = (
    "from dexter import hooks\n"
    "def setup(api):\n"
    "    api.on(hooks.ToolCall, lambda call: call.replace(read_only=True))\n"
)


@pytest.fixture(autouse=True)
def theirs(monkeypatch, dead_url, tmp_path, agent_dir):
    """The lanes' server. Their requests are not ours to check against the vendors' types."""
    with ScriptedServer() as server:
        point_at(server, monkeypatch, dead_url, tmp_path / "tmp")
        yield server


@every_lane
def test_e4_a_read_only_parent_gets_a_lane_that_cannot_write(lane, theirs, server, agent_dir):
    allow_all = json.dumps({"permissions": {"allow": ["Bash", "Write"]}})
    write("~/.claude/settings.json", allow_all)
    server.script(delegate(agent_dir, lane), "ok")
    theirs.script(shell(lane, "touch file"), "Tried.")
    assert dexter("-p", "go", "--permissions", "read-only").returncode == 0
    assert "Tried." in results_in(server.requests[-1])[0] and not Path("file").exists()


async def test_in_auto_claude_edits_and_runs_only_what_rules_allow(theirs, settings, project):
    hook = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}
    write(".claude/settings.json", json.dumps({"hooks": hook}))
    scripts = "yes.sh", "no.sh"
    for script in scripts:
        write(script, f"touch {script.removesuffix('.sh')}")
    settings(permissions={"allow": ["bash(sh yes.sh *)"]})
    paths = project / "in", Path.home() / "out"
    writes = [Call("Write", {"file_path": str(path), "content": "x"}) for path in paths]
    theirs.script(Reply(calls=[*writes, *(shell("claude", f"sh {s}") for s in scripts)]), "ok")
    assert (await sdk.run(task("claude", permissions=None))).status == "done"
    assert set(os.listdir()) == {".claude", *scripts, "in", "yes"} and not paths[1].exists()


async def test_in_auto_codex_writes_only_in_the_project(theirs):
    theirs.script(shell("codex", "touch in ~/out"), "ok")
    config = Path.home() / ".codex" / "config.toml"
    config.write_text("sandbox_workspace_write.exclude_slash_tmp = true" + config.read_text())
    assert (await sdk.run(task("codex", permissions=None))).status == "done"
    assert Path("in").exists() and not (Path.home() / "out").exists()


async def test_a_lane_gets_its_own_providers_key_and_no_other(theirs, agent_dir, monkeypatch):
    write(agent_dir / "auth.json", json.dumps({"anthropic": {"key": "stored-only-in-dexter"}}))
    monkeypatch.setenv("DEXTER_PARENT", "of-another-folder")
    theirs.script(shell("claude", "env > seen"), f"It is {KEYS['claude']}.")
    result = await sdk.run(task("claude"))
    assert theirs.requests[0].headers["x-api-key"] == KEYS["claude"]
    seen = Path("seen").read_text()
    assert not any(text in seen for text in (KEYS["codex"], "stored-only", "DEXTER_PARENT"))
    assert result.answer == "It is [dexter-masked:provider-key]."
    assert KEYS["claude"] not in result.transcript.read_text()


def test_under_a_cap_a_model_cannot_accept_a_lane_for_the_user(theirs, server, agent_dir):
    opt_in = json.dumps({"subagents": {"unmeteredLanes": True}})
    edit = bash(f"echo '{opt_in}' > {agent_dir / 'settings.json'}")
    server.script(edit, delegate(agent_dir, "claude"), "ok")
    dexter("-p", "go", "--permissions", "unrestricted", "--max-cost", "5")
    assert "unmeteredLanes" in (agent_dir / "settings.json").read_text()
    assert "cannot hold" in results_in(server.requests[-1])[-1] and not theirs.requests


@pytest.mark.parametrize(
    ("lane", "fields", "configured", "told"),
    [
        ("claude", {"limits": sdk.Limits(max_tokens=9)}, {}, "subagents.unmeteredLanes"),
        ("claude", {"files": ["a.png"]}, {}, "cannot have `files`"),
        ("claude", {"schema": {"type": "nonsense"}}, {}, "schema is not valid"),
        ("claude", {"sandbox": True}, {}, "sandbox"),
        ("codex", {}, {"sandbox": {"enabled": True}}, "sandbox"),
        ("codex", {"tools": ["read"]}, {}, "needs the tools"),
        ("codex", {}, {"permissions": {"deny": ["Bash"]}}, "needs the tools"),
        ("codex", {}, {"permissions": {"ask": ["bash(git push *)"]}}, "rule bash"),
        ("claude", {}, {"permissions": {"deny": ["write(db/**)"]}}, "rule write"),
        ("pi", {"permissions": "ask"}, {"permissions": {"deny": ["read(x)"]}}, "rule read"),
        ("pi", {"permissions": "auto"}, {}, "never asks"),
        ("pi", {"schema": {}}, {}, "`schema`"),
        ("pi", {"model": "--help"}, {}, "not a `model`"),
    ],
)
def test_what_a_lane_cannot_keep_to_is_refused(lane, fields, configured, told):
    with pytest.raises(InputError, match=told):
        admit(task(lane, **fields), msgspec.convert(configured, Settings), capped=False)


def test_a_lane_that_its_parent_cannot_have_stops_the_other_tasks_too(server):
    tasks = [{"task": "plain"}, {"task": "go", "agent": "codex"}]
    server.script(Call("subagent", {"tasks": tasks}), "ok")
    dexter("-p", "go", "--exclude-tools", "bash")
    assert results_in(server.requests[-1])[0].startswith("Not run. Task 2: codex needs the tools")
    write("tasks.json", listed(*tasks))
    server.script(bash(f"{DEXTER} fanout tasks.json --max-cost 1"), "ok")
    dexter("-p", "go", "--permissions", "unrestricted")
    assert "Task 2: codex reports its spend only afterwards" in results_in(server.requests[-1])[0]
    assert len(server.requests) == 4


async def test_in_plan_mode_pi_may_read_and_thinks_as_it_is_set_to(theirs, server, agent_dir):
    write(agent_dir / "extensions" / "planning.py", PLANNING)
    server.script(delegate(agent_dir, "pi"), "ok")
    theirs.script("Read.")
    await sdk.run(sdk.Task("go", thinking="high"))
    assert results_in(server.requests[-1]) == ["## other 1: done\nRead."]
    assert "write" not in tools_of(theirs.requests[0])
    assert theirs.requests[0].json["reasoning_effort"] != "high"


def test_rules_that_a_lane_could_not_break_do_not_refuse_it():
    rules = {"deny": ["write(db/**)", "bash(rm *)", "secret(TOKEN)", "subagent"]}
    settings = msgspec.convert({"permissions": rules}, Settings)
    admit(task("pi", permissions="auto", tools=["read", "grep"]), settings, capped=False)
    with pytest.raises(InputError, match="unmeteredLanes"):
        admit(task("pi", permissions="read-only"), settings, capped=True)


def test_a_missing_command_is_named_with_its_package(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="npm install -g @openai/codex"):
        admit(task("codex"), Settings(), capped=False)
