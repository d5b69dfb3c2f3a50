"""Opening, loading and listing sessions, and what is chosen and asked in them."""

import json

import pytest
from acp import RequestError, schema

from dexter.frontends.acp import agent
from dexter.testing import Call, Reply
from tests.conftest import PRICE
from tests.support import peers
from tests.support.editor import editor
from tests.support.mcp import OnHttp, OnStdio, declare

WRITE = Call("write", {"path": "x", "content": "x"})
GREETER = """
def setup(api):
    api.register_command("greet", lambda rest: "Hello from the project", "Say hello")
"""


def current(response):
    return {option.id: option.current_value for option in response.config_options}


def commands(zed):
    return {c.name for c in zed.of("available_commands_update")[-1].available_commands}


async def test_a_session_is_listed_replayed_and_continued(server, project, tmp_path, monkeypatch):
    (other := tmp_path.resolve() / "other").mkdir()
    server.script(Reply("Writing", [WRITE], thinking="Hm."), "Done", "Other", "More")
    async with editor() as zed:
        await zed.say(id := await zed.new(other), "Write x")
        await zed.say(await zed.new(project), "Elsewhere")
        await zed.new(other)
    assert (other / "x").exists() and not (project / "x").exists()
    monkeypatch.setattr(agent, "PAGE_SESSIONS", 1)
    async with editor() as zed:
        [found] = (await zed.agent.list_sessions(cwd=str(other))).sessions
        assert (found.session_id, found.title, found.cwd) == (id, "Write x", str(other))
        page = await zed.agent.list_sessions()
        last = await zed.agent.list_sessions(cursor=page.next_cursor)
        assert [page.sessions[0].title, *last.sessions] == ["Elsewhere", found]
        assert last.next_cursor is None
        for cwd, wrong in [(other, id[:8]), (project, id)]:
            with pytest.raises(RequestError, match="no saved session"):
                await zed.agent.load_session(cwd=str(cwd), session_id=wrong, mcp_servers=[])
        await zed.agent.load_session(cwd=str(other), session_id=id, mcp_servers=[])
        assert [update.session_update for update in zed.updates[:6]] == [
            *("user_message_chunk", "agent_thought_chunk", "agent_message_chunk"),
            *("tool_call", "tool_call_update", "agent_message_chunk"),
        ]
        assert zed.ended_calls()[0].content[0].new_text == "x"
        await zed.agent.close_session(id)
        with pytest.raises(RequestError, match="not open"):
            await zed.say(id, "Go on")
        zed.updates.clear()
        await zed.agent.resume_session(session_id=id, cwd=str(other))
        await zed.say(id, "Go on")
    assert zed.text() == "More"
    assert b"Write x" in server.requests[-1].body


async def test_model_thinking_and_mode_are_chosen(server, project, agent_dir):
    server.install(agent_dir, reasoning=True, cost=PRICE)
    server.script(WRITE, "Refused")
    wanted = {"model": "scripted-anthropic/model", "thinking": "off", "mode": "read-only"}
    async with editor() as zed:
        id = await zed.new(project)
        assert current(zed.opened)["model"] == "scripted/model"
        assert wanted["model"] in [o.value for o in zed.opened.config_options[1].options]
        for name, value in wanted.items():
            response = await zed.agent.set_config_option(name, id, value)
            with pytest.raises(RequestError) as refused:
                await zed.agent.set_config_option(name, id, "nonsense")
            assert refused.value.code == -32602
        assert current(response) == wanted
        await zed.say(id, "Write")
    assert server.requests[0].api == "anthropic-messages"
    assert not (project / "x").exists()


async def test_plan_mode_only_reads_until_the_plan_is_accepted(server, project):
    server.script(WRITE, "The plan", WRITE, "Done")
    async with editor() as zed:
        zed.answers = ["Carry it out"]
        await zed.agent.set_session_mode(id := await zed.new(project), "plan")
        await zed.say(id, "Plan it")
    assert [update.current_mode_id for update in zed.of("current_mode_update")] == ["plan", "auto"]
    assert [call.status for call in zed.ended_calls()] == ["failed", "completed", "completed"]


async def test_trust_is_asked_for_each_folder_at_its_first_prompt(server, project, tmp_path):
    for folder in (project, other := tmp_path / "other"):
        (folder / ".dexter" / "extensions").mkdir(parents=True)
        (folder / ".dexter" / "extensions" / "greeter.py").write_text(GREETER)
    server.script("No such command")
    async with editor() as zed:
        zed.answers = ["Yes", "No", "Yes"]
        first, second = await zed.new(project), await zed.new(other)
        await zed.agent.set_session_mode(first, "ask")
        assert {"plan", "compact", "trust"} <= commands(zed) and "greet" not in commands(zed)
        await zed.say(first, "/greet")
        assert "greet" in commands(zed) and zed.text() == "Hello from the project\n\n"
        assert [update.current_mode_id for update in zed.of("current_mode_update")] == ["ask"]
        await zed.say(second, "/greet")
        assert zed.text().endswith("No such command")
        await zed.say(second, "/trust")
        await zed.say(second, "/greet")
    assert zed.text().count("Hello from the project") == 2
    assert zed.questions[1][0].title == f"Trust {other.resolve()}/.dexter?"


async def test_a_projects_skills_are_asked_about_once_the_editor_can_show_it(server, project):
    (skill := project / ".agents" / "skills" / "tidy").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: tidy\ndescription: Tidy up\n---\nSweep first.")
    server.script("Swept")
    async with editor() as zed:
        zed.answers = ["Yes"]
        await zed.say(await zed.new(project), "/skill:tidy")
    assert b"Sweep first." in server.requests[0].body
    assert zed.text() == "Swept"


@pytest.mark.parametrize("forms", [True, False])
async def test_an_extension_asks_what_the_editor_can_show(server, project, forms):
    got = []

    def setup(api):
        async def ask(rest):
            got.append(await api.ui.select("Which?", ["red", "green"]))
            got.append(await api.ui.select("Which?", ["red", "green"]))
            got.append(await api.ui.confirm("Sure?", "Quite?"))
            got.append(await api.ui.input("Key?", secret=True))
            got.append(await api.ui.input("Name?"))

        api.register_command("ask", ask, "Ask")

    can = {"elicitation": {"form": {}}, "session": {"notices": {}}} if forms else {}
    async with editor(can, extensions=[setup]) as zed:
        zed.answers = ["green", "Cancel", "Yes", "Ada"]
        await zed.say(await zed.new(project), "/ask")
    assert got == ["green", None, True, None, "Ada" if forms else None]
    assert "Key?" in (zed.of("notice")[0].title if forms else zed.text())


async def test_compact_summarises(server, project, settings):
    settings(compaction={"keepRecentTokens": 1})
    server.script("word " * 2000, "Second", "A summary")
    async with editor() as zed:
        await zed.say(id := await zed.new(project), "/compact")
        assert zed.text() == "Nothing was compacted.\n\n"
        for text in ("One", "Two", "/compact"):
            await zed.say(id, text)
    assert "Compacted from" in zed.text()


async def test_what_keeps_a_session_from_opening_is_said(project):
    async with editor({"auth": {"terminal": True}}) as zed:
        assert zed.greeting.auth_methods[0].args == ["--login"]
        with pytest.raises(RequestError, match="No model is set up; run `dexter login`") as error:
            await zed.new(project)
        assert error.value.code == -32000
        for cwd, cause in [("relative", "absolute"), (project / "gone", "not a directory")]:
            with pytest.raises(RequestError, match=cause):
                await zed.new(cwd)
    async with editor(model="anthropic") as zed:
        with pytest.raises(RequestError, match="no key for anthropic; set ANTHROPIC_API_KEY"):
            await zed.new(project)


async def test_the_editors_mcp_servers_join_the_session(server, project):
    stdio = schema.McpServerStdio(
        name="ref",
        command=peers.program("mcp-server-everything"),
        args=["stdio"],
        env=[schema.EnvVariable(name="FROM_EDITOR", value="${AS_GIVEN}")],
    )
    old = schema.SseMcpServer(name="old", url=server.url, headers=[])
    server.script(Call("mcp__ref__get-env"), "Done")
    async with editor() as zed:
        await zed.say(await zed.new(project, [stdio, old]), "Go")
    result = server.requests[1].json["messages"][-1]["content"]
    assert json.loads(result)["FROM_EDITOR"] == "${AS_GIVEN}"
    assert "old is left out" in zed.text()


async def test_an_editors_http_server_gets_its_headers(server, project):
    server.script(Call("mcp__web__look"), "Done")
    with OnHttp(guarded=True) as web:
        web.tokens.add(token := "Bearer ${AS_GIVEN}")
        headers = [schema.HttpHeader(name="Authorization", value=token)]
        entry = schema.HttpMcpServer(name="web", url=web.entry["url"], headers=headers)
        async with editor() as zed:
            await zed.say(await zed.new(project, [entry]), "Go")
    assert web.calls == ["look"]


async def test_trust_reviews_the_projects_mcp_servers_too(server, project, tmp_path):
    declare(project / ".mcp.json", theirs=(theirs := OnStdio(tmp_path / "record")).entry)
    server.script(*[Call("mcp__theirs__look"), "ok"] * 2)
    async with editor() as zed:
        zed.answers = ["No", "Yes"]
        id = await zed.new(project)
        for text in ("Before", "/trust", "After"):
            await zed.say(id, text)
    assert len(theirs.got("tools/call")) == 1
    assert [call.status for call in zed.ended_calls() if call.title] == ["failed", "completed"]


async def test_a_loaded_session_is_still_planning(server, project):
    async with editor() as zed:
        await zed.agent.set_session_mode(id := await zed.new(project), "plan")
        await zed.agent.close_session(id)
        loaded = await zed.agent.load_session(cwd=str(project), session_id=id, mcp_servers=[])
        assert loaded.modes.current_mode_id == "plan"
        assert current(await zed.agent.set_config_option("mode", id, "ask"))["mode"] == "ask"
