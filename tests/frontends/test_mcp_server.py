import json
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import Implementation

from dexter.system import pids
from dexter.testing import Call, Reply
from tests.support import builds, command, fanouts
from tests.support.repos import commit
from tests.support.swarms import HANG, bash, by_prompt, tree_of
from tests.support.waiting import until, wait_until

# Another agent, whose MCP client passes on only the usual few variables.
INNER_CALLER = f"""
import asyncio
from mcp import Client, StdioServerParameters
async def main():
    ours = StdioServerParameters(command={command.DEXTER!r}, args=["mcp", "serve"])
    async with Client(ours) as client:
        result = await client.call_tool("fanout_start", {{"tasks": [{{"task": "deeper"}}]}})
        print(result.content[0].text)
asyncio.run(main())
"""


class Caller:
    def __init__(self, client):
        self.client = client

    async def ok(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    async def error(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error
        return result.content[0].text

    async def start(self, *tasks, **terms):
        started = await self.ok("fanout_start", tasks=json.loads(fanouts.listed(*tasks)), **terms)
        return started["run"]

    async def whole(self, *tasks, **terms):
        report = await self.ok("fanout_status", run=await self.start(*tasks, **terms), wait=100)
        assert report["ended"]
        return report


@asynccontextmanager
async def serving(*flags, **options):
    args, env = ["mcp", "serve", *flags], dict(os.environ)
    program = StdioServerParameters(command=command.DEXTER, args=args, env=env)
    async with Client(program, **options) as client:
        yield Caller(client)


async def test_a_fanout_is_started_polled_paged_cancelled_and_resumed(server, project):
    long = "word " * 6000
    server.otherwise = by_prompt(hang=[HANG], long=[long], typed=[Call("submit", {"n": 1})])
    async with serving("--concurrency", "2") as caller:
        listed = {tool.name: tool for tool in (await caller.client.list_tools()).tools}
        assert list(listed) == ["fanout_start", "fanout_status", "fanout_cancel", "run_status"]
        assert not listed["fanout_start"].annotations.read_only_hint

        report = await caller.whole("héllo", {"task": "typed", "schema": {"type": "object"}})
        assert [task["answer"] for task in report["tasks"]] == ["héllo", '{"n":1}']
        assert report["counts"] == {"done": 2} and report["cost"] > 0

        paged = await caller.whole("long", "long")
        assert (len(paged["tasks"]), paged["next"]) == (1, 2)
        rest = await caller.ok("fanout_status", run=paged["run"], first=2)
        assert (rest["tasks"][0]["answer"].strip(), rest["next"]) == (long.strip(), None)

        before = len(server.requests)
        run = await caller.start("quick", "hang", "hang", "hang", concurrency=50)
        await until(lambda: len(server.requests) == before + 3)
        other = await caller.start("later")
        so_far = await caller.ok("fanout_status", run=run, wait=0)
        assert fanouts.statuses(so_far) == ["done", "running", "running", "waiting"]
        assert (await caller.ok("fanout_status", run=other, wait=0))["counts"] == {"waiting": 1}
        cancelled = await caller.ok("fanout_cancel", run=run)
        assert cancelled["ended"] and cancelled["counts"] == {"done": 1, "aborted": 3}
        assert (await caller.ok("fanout_status", run=other))["counts"] == {"done": 1}

        status = await caller.ok("run_status")
        assert (status["budget"]["maxCost"], status["loops"]) == (20, None)
        assert status["budget"]["cost"] == pytest.approx(sum(r["cost"] for r in status["fanouts"]))
        server.otherwise = by_prompt()
        assert fanouts.statuses(fanouts.resume(run)[1]) == ["done"] * 4


async def test_all_calls_share_one_budget_which_a_caller_can_only_lower(server):
    server.otherwise = Reply("Done.", output_tokens=4000)
    async with serving("--max-tokens", "30000", mode="legacy") as caller:
        assert (await caller.whole("a", maxTokens=10))["counts"] == {"limit": 1}
        assert not server.requests
        assert (await caller.whole("a"))["counts"] == {"done": 1}
        runs = [await caller.start("a", "b", "c", maxTokens=10**9) for _ in range(3)]
        reports = [await caller.ok("fanout_status", run=run) for run in runs]
        errors = [task["error"] for report in reports for task in report["tasks"] if task["error"]]
        assert errors and all("--max-tokens 30000" in error for error in errors)
        assert 15_000 < (await caller.ok("run_status"))["budget"]["tokens"] <= 30_000


async def test_a_caller_cannot_widen_rights_and_bad_input_costs_nothing(
    new_server, agent_dir, project
):
    commit(".", {"part/a": ""})
    (project / "out").symlink_to(project.parent)
    (project / "nested").mkdir()
    commit("nested", {"a": ""})
    server = new_server(otherwise=by_prompt(put=[Call("write", {"path": "new", "content": ""})]))
    server.install(agent_dir)
    one = [{"task": "a"}]
    refusals = [
        ({"tasks": []}, "no list of tasks"),
        ({"tasks": [{"task": " "}]}, "Task 1, `task`"),
        ({"tasks": [{"task": "a", "permissions": "unrestricted"}]}, "no such field"),
        ({"tasks": [{"task": "a", "schema": "schema.json"}]}, "$.tasks[0].schema"),
        ({"tasks": [*one, {"task": "a", "agent": "nobody"}]}, "Task 2, `agent`"),
        ({"tasks": [{"task": "a", "model": "scripted/model"}]}, "no cap for another model"),
        *(
            ({"tasks": [{"task": "a", "cwd": cwd}]}, "no folder of the project")
            for cwd in ("..", "out", "nested", "missing", "~")
        ),
        ({"tasks": one, "permissions": "unrestricted"}, "unknown field `permissions`"),
        ({"tasks": one, "maxCost": -1}, "maxCost"),
        ({"tasks": one, "maxCost": 1}, "price of scripted/model is unknown"),
    ]
    async with serving() as caller:
        for arguments, reason in refusals:
            assert reason in await caller.error("fanout_start", **arguments)
        assert "no run 'abc'" in await caller.error("fanout_status", run="abc")
        assert "no tool 'fanout'" in await caller.error("fanout")
        assert not server.requests
        assert "Not run" in (await caller.whole("put", readOnly=True))["tasks"][0]["answer"]
        await caller.whole({"task": "put", "cwd": "part"})
        assert (await caller.ok("run_status"))["budget"]["maxTokens"] == 20_000_000
    assert (project / "part/new").exists() and not (project / "new").exists()


async def test_a_task_has_the_servers_rights_and_cannot_reach_a_fresh_budget(server, project):
    (project / "inner.py").write_text(INNER_CALLER)
    steps = {"again": [bash(f"{sys.executable} inner.py")], "put": [Call("write", {"path": "a"})]}
    server.otherwise = by_prompt(**steps)
    async with serving("--exclude-tools", "write") as caller:
        again, put = (await caller.whole("again", "put"))["tasks"]
    assert "would escape that agent's caps" in again["answer"]
    assert "no tool 'write'" in put["answer"]


def test_a_server_that_an_agents_command_starts_runs_no_task(server, project):
    (project / "inner.py").write_text(INNER_CALLER)
    server.otherwise = by_prompt(Go=[bash(f"{sys.executable} inner.py")])
    done = command.dexter("-p", "--permissions", "unrestricted", "Go on.")
    assert "would escape that agent's caps" in done.stdout


async def test_dexter_as_the_caller_gets_the_status_of_a_build_but_no_fanout(server):
    server.otherwise = builds.Builder()
    builds.goal()
    paused = builds.build("--no-sandbox", "--step").report
    async with serving(client_info=Implementation(name="dexter", version="1")) as caller:
        assert "subagent tool" in await caller.error("fanout_start", tasks=[{"task": "a"}])
        status = await caller.ok("run_status")
    printed = json.loads(command.dexter("keepalive", "status", "--json").stdout)
    assert status["loops"] == printed["repositories"][0]
    assert status["loops"]["heartbeat"]["loop"] == "build"
    assert (status["steps"][0]["run"], status["steps"][0]["commit"]) == (
        paused["run"],
        paused["commit"],
    )


@pytest.mark.parametrize("ending", ["stdin", "signal"])
@pytest.mark.sampled(1)
def test_the_end_of_the_server_ends_its_tasks(server, agent_dir, ending):
    server.otherwise = HANG
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    start = {"name": "fanout_start", "arguments": {"tasks": [{"task": "a"}]}}
    messages = [
        {
            "id": 1,
            "method": "initialize",
            "params": hello | {"clientInfo": {"name": "t", "version": "1"}},
        },
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": start},
    ]
    lines = ["not JSON", *(json.dumps({"jsonrpc": "2.0"} | message) for message in messages), ""]
    with command.start("mcp", "serve", stdin=subprocess.PIPE) as process:
        process.stdin.write("\r\n".join(lines).encode())
        process.stdin.flush()
        wait_until(lambda: server.requests)
        family = tree_of(process.pid)
        process.stdin.close() if ending == "stdin" else process.terminate()
        assert process.wait(30) == (0 if ending == "stdin" else 128 + signal.SIGTERM)
        assert command.json_lines(process.stdout.read().decode())[-1]["id"] == 2
        assert b"Traceback" not in process.stderr.read()
    wait_until(lambda: not any(map(pids.birth, family)))
    assert '"aborted"' in next(agent_dir.glob("fanout/*")).read_text()
    assert not list(agent_dir.rglob("serve-*"))
