"""When servers start and end, and what becomes of their bad habits."""

import asyncio
import json
import re
import subprocess
import sys

from dexter.extensions.mcp.timeouts import Timeouts
from dexter.system.paths import Place
from dexter.testing import Call
from tests.support import command
from tests.support.mcp import OnHttp, OnStdio, Typist, declare
from tests.support.odd_mcp_server import LONG_NAME
from tests.support.pid_files import running
from tests.support.requests import system_prompt, tool_names
from tests.support.tool_calls import calling
from tests.support.waiting import until, wait_until


async def test_a_server_starts_at_first_use_and_its_list_is_kept_by_its_entry(server, odd):
    async with calling(server) as model:
        await model.ok("ls")
        assert odd.pids == []
        assert "these MCP servers: odd." in system_prompt(server.requests[0])
        assert "mcp__odd__look" in await model.ok("tool_search", query="odd look")
    assert not running(odd.pids[0])
    async with calling(server) as model:
        assert "mcp__odd__look" in await model.ok("tool_search", query="odd look")
        assert len(odd.pids) == 1
        assert await model.ok("mcp__odd__look") == "look ran"
    declare(odd=odd.entry | {"env": {"MORE": "1"}})
    async with calling(server) as model:
        await model.ok("tool_search", query="odd look")
    assert len(odd.pids) == 3
    assert len({json.dumps(request.json["tools"]) for request in server.requests}) == 1


async def test_a_search_from_the_cache_never_imports_the_sdk(server, odd):
    async with calling(server) as model:
        await model.ok("tool_search", query="odd")
    server.script(Call("tool_search", {"query": "odd look"}), "Done.")
    argv = [sys.executable, "-X", "importtime", "-m", "dexter", "-p", "Go."]
    done = subprocess.run(argv, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert "mcp__odd__look" in server.requests[-1].body.decode()
    assert "dexter.extensions.mcp.server_set" in done.stderr
    assert not re.search(r"\| +(mcp|pydantic|anyio|httpx2)\b", done.stderr)


async def test_odd_names_schemas_and_pages_give_tools_that_providers_take(server, odd, model):
    async with calling(server, model=model, tools=["mcp__odd__*"]) as caller:
        assert await caller.ok("mcp__odd__union", tags=["x"]) == "union ran"
        names = tool_names(server.requests[0])
        assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in names)
        odd_ones = [name for name in names if name.startswith("mcp__odd__a_")]
        ran = {await caller.ok(name) for name in odd_ones}
        assert ran == {"a.b ran", "a_b ran", f"{LONG_NAME} ran"}
    assert b"oneOf" not in server.requests[0].body
    assert "mcp__odd__broken" not in names
    assert len(caller.warnings) == 1
    assert "its tool broken is unusable" in caller.warnings[0]
    assert len(odd.got("tools/list")) == 2


async def test_results_are_capped_and_errors_stay_errors(server, odd, agent_dir):
    async with calling(server) as model:
        huge = await model.ok("mcp__odd__huge")
        assert len(huge) < 60_000
        assert "the whole output, 500000 bytes" in huge
        assert await model.error("mcp__odd__fail") == "It went wrong."
        data = await model.call("mcp__odd__data")
        assert (data.text, data.details) == ('{"n":1}', {"structuredContent": {"n": 1}})
    log = (agent_dir / "mcp-logs" / "odd.log").read_text()
    assert "Welcome" in log
    assert "chatter" in log


async def test_a_changed_list_is_followed_and_the_request_keeps_its_tools(server, odd):
    async with calling(server) as model:
        assert "There is no tool" in await model.error("mcp__odd__sprout")
        await model.ok("mcp__odd__grow")
        assert await model.ok("mcp__odd__sprout") == "sprout ran"
    assert tool_names(server.requests[-1]) == tool_names(server.requests[0])


async def test_a_call_that_hangs_is_cancelled_and_one_that_kills_is_not_repeated(server, odd):
    async with calling(server) as model:
        died = await model.error("mcp__odd__die")
        assert "has ended with status 1" in died
        assert "out of luck" in died
        assert "may have run" in died
        assert await model.ok("mcp__odd__look") == "look ran"
        server.script(Call("mcp__odd__hang"))
        prompt = asyncio.create_task(model.session.prompt("Go."))
        await until(lambda: len(odd.got("tools/call")) == 3)
        model.session.abort()
        assert (await prompt).status == "aborted"
        await until(lambda: odd.got("notifications/cancelled"))
    assert [call["name"] for call in odd.got("tools/call")] == ["die", "look", "hang"]


async def test_servers_that_cannot_start_cost_one_warning_each(server, odd, tmp_path, dead_url):
    mute = OnStdio(tmp_path / "mute", "mute")
    declare(
        odd=odd.entry,
        mute=mute.entry | {"timeout": 0.3},
        absent={"command": "no-such-program"},
        far={"url": f"{dead_url}/mcp?key=hidden"},
        wrong={"command": "x", "args": "y"},
        unset={"url": "${NOT_SET}"},
    )
    async with calling(server) as model:
        for _ in range(2):
            assert "mcp__odd__look" in await model.ok("tool_search", query="odd look")
    said = {warning.split()[3]: warning for warning in model.warnings}
    assert len(said) == len(model.warnings)
    assert "has not answered in 0.3 s" in said["mute"]
    assert "not found" in said["absent"]
    assert "cannot be reached" in said["far"]
    assert "hidden" not in said["far"]
    assert "`$.args`" in said["wrong"]
    assert "needs the variable NOT_SET" in said["unset"]
    assert len(mute.pids) <= 1


async def test_a_change_of_logins_starts_no_server_again_that_failed_otherwise(server, tmp_path):
    declare(brief={"command": "sh", "args": ["-c", f"echo >> {tmp_path}/starts"]})
    async with calling(server) as model:
        await model.ok("tool_search", query="look")
        Place.MCP_LOGINS.path.mkdir()  # as the first connection to any HTTP server does
        await model.ok("tool_search", query="look")
    assert (tmp_path / "starts").read_text() == "\n"


async def test_a_server_of_the_stateless_revision_alone_works(server, tmp_path):
    declare(new=(new := OnStdio(tmp_path / "new", "modern")).entry)
    async with calling(server) as model:
        assert await model.ok("mcp__new__look") == "look ran"
    assert "2026-07-28" in new.got("tools/call")[0]["_meta"].values()


async def test_an_expired_http_session_is_renewed_and_the_call_runs_once(server):
    with OnHttp() as remote:
        declare(far=remote.entry)
        async with calling(server) as model:
            await model.ok("mcp__far__look")
            remote.sessions.clear()
            await model.ok("mcp__far__a_b")
    assert remote.calls == ["look", "a_b"]


async def test_a_server_gets_only_the_provider_keys_that_its_entry_names(server, odd, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-" + "a" * 30)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-" + "b" * 30)
    monkeypatch.setenv("ODD", "!false")
    named = {"KEY": "${OPENAI_API_KEY}", "PORT": 8080, "OR": "${UNSET:-abc}", "RUN": "!echo hi"}
    declare(odd=odd.entry | {"env": named | {"KEPT": "${ODD}"}})
    async with calling(server, model="scripted/model") as model:
        lengths = set((await model.ok("mcp__odd__env")).split())
    assert lengths >= {"KEY=33", "PORT=4", "OR=3", "RUN=2", "KEPT=6"}
    assert not any("API_KEY" in name for name in lengths)


def test_a_stubborn_server_and_its_child_end_when_dexter_is_killed(server, tmp_path):
    declare(odd=(stubborn := OnStdio(tmp_path / "stubborn", "stubborn")).entry)
    server.script(Call("mcp__odd__hang"))
    with command.start("-p", "Go.") as process:
        wait_until(lambda: stubborn.got("tools/call"))
        assert all(map(running, stubborn.pids))
        process.kill()
    wait_until(lambda: not any(map(running, stubborn.pids)))


async def test_a_silent_call_times_out_and_a_stubborn_server_ends_with_the_session(
    server, tmp_path, monkeypatch
):
    timeouts = Timeouts(60)
    monkeypatch.setattr("dexter.extensions.mcp.server.Timeouts", lambda seconds: timeouts)
    declare(odd=(odd := OnStdio(tmp_path / "stubborn", "stubborn")).entry)
    async with calling(server) as model:
        silent = asyncio.create_task(model.error("mcp__odd__hang"))
        await until(lambda: odd.got("tools/call"))
        with timeouts.paused():  # only now, since a start may be slow
            timeouts.seconds = 0.01
        assert "has not answered in 0.01 s" in await silent
        timeouts.seconds = 60
        await until(lambda: odd.got("notifications/cancelled"))
        assert "has ended with status 1" in await model.error("mcp__odd__die")
        await model.ok("mcp__odd__look")
    assert not any(map(running, odd.pids))


async def test_structured_content_is_capped_for_the_session_and_for_a_program(server, odd):
    async with calling(server) as model:
        large = await model.call("mcp__odd__data", size=100_000)
        assert (large.text, large.details) == ("In brief.", None)
        code = "len((await mcp__odd__data(size={}))['n'])"
        assert await model.ok("codemode", code=code.format(100_000)) == "100000"
        assert "The call ran, but" in await model.error("codemode", code=code.format(5_000_000))


async def test_a_servers_instructions_come_with_the_first_search_that_finds_it(server, odd):
    async with calling(server) as model:
        queries = "grep", "odd look", "odd wipe"
        found = [await model.ok("tool_search", query=query) for query in queries]
    assert [text.count("Look before you wipe.") for text in found] == [0, 1, 0]


async def test_an_entrys_credentials_reach_no_warning_or_log(server, agent_dir, monkeypatch):
    tokens = [f"made-up-{n}-9f8e7d6c5b4a" for n in range(7)]
    env = {"API_TOKEN": f"!echo {tokens[0]}", "DB": f"db://me:{tokens[1]}@x", "PROJECT_KEY": "WEB"}
    flags = [f"--api-key={tokens[2]}", "--token", tokens[3]]
    script = 'echo $API_TOKEN $DB "$@" $PROJECT_KEY >&2'
    monkeypatch.setenv("FROM_A_CRLF_FILE", f"{tokens[4]}\r")
    with OnHttp(guarded=True) as remote:
        remote.tokens.add(f"Bearer {tokens[4]}")
        declare(
            loud={"command": "sh", "args": ["-c", script, "sh", *flags], "env": env},
            good=remote.entry | {"headers": {"Authorization": "Bearer ${FROM_A_CRLF_FILE}"}},
            torn=remote.entry | {"headers": {"X-Id": f"a\n{tokens[5]}"}},
            path={"type": "sse", "url": f"{remote.origin}/{tokens[6]}/sse"},
        )
        async with calling(server) as model:
            assert "mcp__good__look" in await model.ok("tool_search", query="look")
    said = {warning.split()[3]: warning for warning in model.warnings}
    assert "[dexter-masked:mcp-credential] WEB" in said["loud"]
    assert "its header X-Id" in said["torn"]
    assert "HTTP 405" in said["path"]
    files = [*agent_dir.rglob("*.log"), *agent_dir.glob("cache/mcp/*")]
    assert "made-up" not in "".join([*model.warnings, *(file.read_text() for file in files)])


async def test_a_schema_that_the_protocol_forbids_costs_no_other_tool(server, tmp_path):
    declare(odd=OnStdio(tmp_path / "record", "sloppy").entry)
    async with calling(server) as model:
        for name in ("look", "bare", "untyped", "rows"):
            assert await model.ok(f"mcp__odd__{name}") == f"{name} ran"
    assert "listing is unusable: it does not describe an object" in model.warnings[-1]


async def test_a_servers_question_is_withdrawn_with_its_call(server, tmp_path):
    class Away(Typist):
        async def select(self, title, options):
            self.questions.append(title)
            try:
                await asyncio.Event().wait()
            finally:
                self.questions.clear()

    declare(odd=OnStdio(record := tmp_path / "record", "curious").entry)
    server.script(Call("mcp__odd__hang"))
    async with calling(server, ui=(user := Away())) as model:
        prompt = asyncio.create_task(model.session.prompt("Go."))
        await until(lambda: user.questions)
        model.session.abort()
        await prompt
        await until(lambda: not user.questions and '"action":"cancel"' in record.read_text())
