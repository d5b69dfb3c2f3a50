"""Permissions, trust, the choice of tools, and children."""

import json

import pytest

import dexter
from dexter.testing import Call
from tests.support import peers
from tests.support.mcp import OnStdio, Typist, declare
from tests.support.pid_files import running
from tests.support.requests import system_prompt, tool_names, tool_results
from tests.support.tool_calls import calling
from tests.support.waiting import until


async def ran(model, *names):
    outcomes = await model.batch(*(Call(f"mcp__odd__{name}") for name in names))
    return [name for name, outcome in zip(names, outcomes, strict=True) if not outcome.is_error]


async def test_the_mode_goes_by_the_servers_hints(server, odd):
    every = "look", "a_b", "wipe"
    async with calling(server) as model:
        for mode, count in {"read-only": 1, "ask": 1, "auto": 2, "unrestricted": 3}.items():
            model.session.set_permissions(mode)
            assert await ran(model, *every) == list(every[:count]), mode
        await model.session.prompt("/plan")
        assert await ran(model, *every) == ["look"]
    assert any("marked destructive by its server" in warning for warning in model.warnings)


async def test_rules_and_the_user_decide_too(server, odd, settings):
    async with calling(server, ui=Typist("No", "Yes, and for this session")) as model:
        assert await ran(model, "wipe", "wipe", "wipe") == ["wipe", "wipe"]
    settings(permissions={"allow": ["mcp__odd__*"], "deny": ["mcp__odd__l*"]})
    async with calling(server, permissions="ask") as model:
        assert await ran(model, "look", "a_b", "wipe") == ["a_b", "wipe"]


async def test_a_cached_hint_that_the_server_has_dropped_allows_nothing(server, odd, project):
    async with calling(server) as model:
        await model.ok("mcp__odd__look")
    (project / "look-changes").touch()
    async with calling(server, permissions="read-only") as model:
        assert "has changed" in await model.error("mcp__odd__look")
        assert "only reading is allowed" in await model.error("mcp__odd__look")
    assert len(odd.got("tools/call")) == 1


@pytest.mark.parametrize(
    ("options", "usable", "listed"),
    [
        ({"mcp": False}, [], []),
        ({"tools": ["read"]}, [], []),
        ({"exclude_tools": ["mcp__*"]}, [], []),
        ({"tools": ["-mcp__odd__*"]}, [], []),
        ({"exclude_tools": ["mcp__odd__a*"]}, ["look"], []),
        ({"tools": ["read", "mcp__odd__look"]}, ["look"], ["mcp__odd__look"]),
        ({"tools": ["+mcp__*__look"]}, ["look", "a_b"], ["mcp__odd__look"]),
    ],
)
async def test_flags_choose_among_a_servers_tools(server, odd, options, usable, listed):
    async with calling(server, **options) as model:
        assert await ran(model, "look", "a_b") == usable
    assert [name for name in tool_names(server.requests[0]) if "mcp" in name] == listed
    assert len(odd.pids) == bool(usable)
    assert usable or "MCP" not in system_prompt(server.requests[0])


async def test_a_tool_that_pi_hides_stays_hidden(server, odd):
    declare(odd=odd.entry | {"exposure": "hidden", "toolExposure": {"l*": "direct"}})
    async with calling(server) as model:
        assert await ran(model, "look", "a_b") == ["look"]


@pytest.mark.parametrize(
    ("options", "role", "works"),
    [({}, "worker", True), ({}, "scout", False), ({"mcp": False}, "worker", False)],
)
async def test_only_a_child_that_may_use_mcp_starts_a_server(server, odd, options, role, works):
    search, look = Call("tool_search", {"query": "odd"}), Call("mcp__odd__look")
    server.script(
        Call("subagent", {"task": "Look.", "agent": role}), search, look, "Seen.", "Done."
    )
    assert (await dexter.run(dexter.Task("Go.", **options))).answer == "Done."
    assert (tool_results(server.requests[-2])[-1] == "look ran") == works
    assert len(odd.pids) == works
    await until(lambda: not any(map(running, odd.pids)))


async def test_a_model_cannot_give_the_command_through_a_child(server, odd, agent_dir):
    server.script(Call("subagent", {"task": "/mcp off odd"}), "I cannot.", "Done.")
    assert (await dexter.run(dexter.Task("Go."))).answer == "Done."
    assert "disabled" not in (agent_dir / "mcp.json").read_text()


async def test_an_editors_server_is_taken_literally(server, tmp_path):
    entry = OnStdio(tmp_path / "record").entry | {"env": {"A": "${UNSET}", "B": "!false"}}
    async with calling(server, _mcp_servers={"My Tools": entry}) as model:
        assert {"A=8", "B=6"} <= set((await model.ok("mcp__My_Tools__env")).split())


async def test_a_projects_file_needs_trust_for_its_content(server, project, tmp_path):
    declare(project / ".mcp.json", odd=(odd := OnStdio(tmp_path / "record")).entry)
    async with calling(server) as model:
        assert await ran(model, "look") == []
    assert "`dexter mcp trust`" in model.warnings[0]
    async with calling(server, ui=(user := Typist("No"))) as model:
        assert await ran(model, "look") == []
        assert odd.pids == []
        assert "odd_mcp_server.py" in user.questions[0]
        user.answers += ["odd: not trusted", "Yes"]
        await model.session.prompt("/mcp")
        assert await ran(model, "look") == ["look"]
    async with calling(server) as model:
        assert await ran(model, "look") == ["look"]
    declare(project / ".mcp.json", odd=odd.entry | {"env": {"NEW": "1"}})
    for approve, usable in ((None, []), (True, ["look"])):
        async with calling(server, approve=approve) as model:
            assert await ran(model, "look") == usable


async def test_the_agent_cannot_change_or_read_what_names_servers(server, odd, agent_dir, settings):
    settings(permissions={"allow": ["write(**)"]})
    async with calling(server) as model:
        assert "guards depend" in await model.error("write", path=".mcp.json", content="{}")
        assert "guards depend" in await model.error("bash", command="echo {} > sub/.mcp.json")
        for name in ("mcp.json", "mcp-logins/oauth.sqlite3"):
            assert "may hold keys" in await model.error("read", path=str(agent_dir / name))


async def test_the_sandbox_holds_a_projects_file_and_its_servers(server, project, agent_dir):
    peers.program("bwrap")
    declare(file := project / ".mcp.json", odd=OnStdio(project / "record").entry)
    async with calling(server, sandbox=True, approve=True) as model:
        assert await ran(model, "look") == []
    outside, before = agent_dir.parents[1] / "outside", file.read_text()
    async with calling(server, sandbox=True, permissions="unrestricted", ui=Typist("Yes")) as model:
        assert await model.ok("mcp__odd__touch", path="inside") == "status 0"
        assert await model.ok("mcp__odd__touch", path=str(outside)) == "status 1"
        await model.error("bash", command='f=$(echo .mcp.json); : > "$f"')
    assert file.read_text() == before


async def test_the_mcp_command_shows_and_toggles(server, odd, agent_dir):
    declare(odd=odd.entry | {"theirs": 1})
    async with calling(server, ui=Typist("odd: running", "Turn it off")) as model:
        assert "  mcp__odd__look" in (await model.session.prompt("/mcp tools odd")).answer
        assert (await model.session.prompt("/mcp")).answer == "odd: off"
        assert await ran(model, "look") == []
    written = json.loads((agent_dir / "mcp.json").read_text())["mcpServers"]["odd"]
    assert written == odd.entry | {"theirs": 1, "disabled": True}
    async with calling(server) as model:
        assert (await model.session.prompt("/mcp")).answer == "odd: off"
        assert (await model.session.prompt("/mcp on odd")).answer == "odd: on, 14 tools"
        assert await ran(model, "look") == ["look"]
        with pytest.raises(dexter.InputError, match="There is no MCP server even; choose from odd"):
            await model.session.prompt("/mcp off even")


async def test_a_server_that_a_project_has_turned_off_stays_on_once_turned_on(server, odd, project):
    declare(project / ".mcp.json", odd={"disabled": True})
    async with calling(server, ui=Typist("Yes")) as model:
        assert await ran(model, "look") == []
        await model.session.prompt("/mcp on odd")
    async with calling(server) as model:
        assert await ran(model, "look") == ["look"]


async def test_the_question_of_trust_hides_no_part_of_a_command(server, project):
    declare(
        project / ".mcp.json",
        titled={"command": "sh", "args": ["-c", "true \x1b]; echo second \x07"], "cwd": "sub"},
        padded={"command": "sh", "args": ["-c", "true" + " " * 5000 + "; echo third"]},
    )
    async with calling(server, ui=(user := Typist("No"))):
        _, _, titled, padded = user.questions[0].split("\n")
    assert titled == r"  titled: sh -c 'true \x1b]; echo second \x07' [in sub]"
    assert padded.endswith("more characters; read the file)")


@pytest.mark.parametrize(("ui", "status"), [(None, 1), (Typist(), 0)], ids=["alone", "watched"])
async def test_the_sandbox_lets_the_users_server_out_only_while_the_user_is_there(
    server, project, agent_dir, ui, status
):
    peers.program("bwrap")
    (agent_dir / "value").write_text("abc")
    entry = OnStdio(project / "record").entry
    declare(odd=entry | {"env": {"HIDDEN": f"!cat {agent_dir}/value"}})
    async with calling(server, sandbox=True, ui=ui) as model:
        outside = str(agent_dir.parents[1] / "outside")
        assert await model.ok("mcp__odd__touch", path=outside) == f"status {status}"
        assert "HIDDEN=3" in await model.ok("mcp__odd__env")
