"""The real Claude Code, Codex and pi do tasks, against the scripted server."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

import dexter as sdk
from dexter.guard import history
from dexter.guard.spend import Spend
from dexter.system.paths import Place
from dexter.testing import Call, Failure, Reply, ScriptedServer
from tests.support.command import dexter, start
from tests.support.lanes import LANES, delegate, every_lane, point_at, shell, task
from tests.support.pid_files import pid_in, running
from tests.support.repos import commit, write
from tests.support.swarms import HANG, results_in, tree_of
from tests.support.waiting import until, wait_until
from tests.support.worktrees import no_worktree_left

SLEEP = "echo $$ > busy; exec sleep 600"
MODELS = {
    "claude": "anthropic/claude-opus-5",
    "codex": "openai/gpt-6.3-astra",
    "pi": "scripted/model",
}
NUMBERS = {"type": "array", "items": {"type": "integer"}}


@pytest.fixture(autouse=True)
def theirs(monkeypatch, dead_url, tmp_path, agent_dir):
    """The lanes' server. Their requests are not ours to check against the vendors' types."""
    with ScriptedServer() as server:
        point_at(server, monkeypatch, dead_url, tmp_path / "tmp")
        yield server


def booked():
    return sum(history.read(date.min, pytest.fail).groups["model"].values(), Spend())


@every_lane
async def test_a_lane_gives_its_answer_and_its_true_usage(lane, theirs):
    first = Reply("On it.", [shell(lane, "echo made > file")], input_tokens=900, output_tokens=20)
    theirs.script(first, Reply("Made.", input_tokens=1000, cached_tokens=400, output_tokens=5))
    result = await sdk.run(task(lane))
    assert (result.status, result.answer, result.error) == ("done", "Made.", None)
    assert Path("file").read_text() == "made\n"
    used = result.usage
    assert (used.requests, used.input, used.cache_read, used.output) == (2, 1500, 400, 25)
    assert booked() == used and not used.estimated and result.model.startswith(f"{lane}/")
    last = json.loads(result.transcript.read_text().splitlines()[-1])
    by_pi = pytest.approx((1500 * 3 + 400 * 0.3 + 25 * 15) / 1e6)
    assert used.cost == {"claude": last.get("total_cost_usd", 0), "codex": None, "pi": by_pi}[lane]


@every_lane
async def test_a_refused_request_fails_whatever_the_exit_status(lane, theirs):
    theirs.otherwise = Failure(400, "no such luck")
    result = await sdk.run(task(lane))
    assert result.status == "failed" and "no such luck" in result.error
    assert result.usage == booked() == Spend()


@every_lane
async def test_the_whole_task_reaches_the_model(lane, theirs):
    write("part/AGENTS.md", "Mind the gap.")
    prompt = "/clear --help @x $(false) ü\n" + "long " * 40_000 + "end"
    theirs.script(shell(lane, "touch here"), "ok")
    texts = {"append_system_prompt": ['Be "odd"\n\x7f😀.'], "system_prompt": "You are Bob."}
    asked = task(lane, prompt, model=f"{MODELS[lane]}:high", cwd="part", save=False, **texts)
    result = await sdk.run(asked)
    assert result.status == "done" and not result.transcript and Path("part/here").exists()
    body = theirs.requests[0].json
    sent = json.dumps(body)
    for text in (prompt, "Mind the gap.", "You are Bob.", *texts["append_system_prompt"]):
        assert json.dumps(text)[1:-1] in sent
    assert body["model"] == MODELS[lane].rpartition("/")[2] and 'effort": "high"' in sent
    assert not any(f'"name": "{tool}"' in sent for tool in ("Agent", "Workflow", "spawn_agent"))


@pytest.mark.parametrize("lane", ["claude", "pi"])
async def test_a_price_that_the_lane_does_not_know_is_unknown(lane, theirs):
    theirs.install(Path.home() / ".pi" / "agent")
    theirs.script("ok")
    result = await sdk.run(task(lane, model="scripted/model"))
    assert result.status == "done" and result.usage.tokens and result.usage.cost is None


async def test_a_schema_gives_a_value_that_was_checked(theirs):
    theirs.script(Call("StructuredOutput", {"value": [1]}), '{"value": [2]}', '{"value": ["x"]}')
    lanes = "claude", "codex", "codex"
    first, second, third = [await sdk.run(task(lane, schema=NUMBERS)) for lane in lanes]
    assert (first.output, second.output) == ([1], [2])
    assert theirs.requests[1].json["text"]["format"]["schema"]["properties"] == {"value": NUMBERS}
    assert third.status == "failed" and "does not fit the schema" in third.error


async def test_a_lane_that_cannot_start_tells_why(theirs):
    result = await sdk.run(task("pi", model="nowhere/nothing"))
    assert result.status == "failed" and "status 1" in result.error and "nowhere" in result.error


async def test_a_refused_key_is_not_tried_for_minutes(theirs):
    theirs.otherwise = Failure(401, "bad key")
    result = await sdk.run(task("claude"))
    assert result.status == "failed" and "401" in result.error and not result.usage.tokens


@every_lane
async def test_the_turn_cap_stops_a_lane(lane, theirs):
    theirs.script(shell(lane, "true"), shell(lane, "true"))
    theirs.otherwise = HANG
    result = await sdk.run(task(lane, limits=sdk.Limits(max_turns=2)))
    assert result.status == "limit" and "turns" in result.error and len(theirs.requests) in (2, 3)


@every_lane
async def test_a_cap_that_was_accepted_as_loose_stops_a_lane_afterwards(lane, theirs, settings):
    settings(subagents={"unmeteredLanes": True})
    theirs.script(Reply(calls=[shell(lane, "true")], input_tokens=9000))
    theirs.otherwise = HANG
    cap = {"max_tokens": 5000} if lane == "codex" else {"max_cost": 0.001}
    result = await sdk.run(task(lane, limits=sdk.Limits(**cap)))
    assert result.status == "limit" and result.usage.tokens >= 9000


async def test_the_time_cap_keeps_the_words_and_estimates_the_rest(theirs):
    theirs.script(Reply("Halfway.", [shell("claude", "true")], input_tokens=700), HANG)
    result = await sdk.run(task("claude", limits=sdk.Limits(max_time=4)))
    assert (result.status, result.answer) == ("limit", "Halfway.")
    assert result.usage == booked() and result.usage.estimated == 1 and result.usage.input > 1400
    await until(lambda: theirs.requests[-1]._abandoned)


@every_lane
@pytest.mark.sampled(1)
async def test_cancelling_ends_a_lanes_commands_and_keeps_its_words_and_spend(
    lane, theirs, server, settings, agent_dir
):
    settings(permissions={"mode": "unrestricted"})
    server.script(delegate(agent_dir, lane), "ok")
    theirs.script(Reply("Halfway.", [shell(lane, SLEEP)], input_tokens=50_000))
    seen = []
    async with sdk.open_session(on_event=seen.append) as session:
        run = asyncio.create_task(session.prompt("go"))
        sleeper = await asyncio.to_thread(pid_in, "busy")
        await until(lambda: "exec sleep" in repr(seen[-1]))
        session.abort()
        await run
        await session.prompt("go on")
    assert not running(sleeper) and "Halfway." in results_in(server.requests[-1])[0]
    assert b"Be the other one." in theirs.requests[0].body
    models = history.read(date.min, pytest.fail).groups["model"]
    (used,) = (spend for name, spend in models.items() if name.startswith(f"{lane}/"))
    assert used.estimated if lane == "codex" else used.input == 50_000


@every_lane
@pytest.mark.sampled(1)
def test_nothing_of_a_lane_outlives_a_killed_parent(lane, theirs, server, agent_dir):
    server.script(delegate(agent_dir, lane))
    theirs.script(shell(lane, SLEEP))
    with start("-p", "go", "--permissions", "unrestricted") as process:
        sleeper, tree = pid_in("busy"), tree_of(process.pid)
        process.send_signal(signal.SIGKILL)
    assert sleeper in tree
    wait_until(lambda: not any(map(running, tree)))


def test_a_kill_of_the_lanes_own_holder_leaves_an_estimate_and_no_file(theirs):
    theirs.script(HANG)
    script = "import asyncio, dexter; asyncio.run(dexter.run(dexter.Task('go', harness='codex')))"
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        wait_until(lambda: theirs.requests and list(Place.LEDGERS.path.glob("*")))
        wait_until(lambda: b"reserve" in next(Place.LEDGERS.path.glob("*")).read_bytes())
        tree = tree_of(process.pid)
        inputs = {os.path.realpath(f"/proc/{pid}/fd/0") for pid in tree}
        process.kill()
    wait_until(lambda: not any(map(running, tree)))
    prompts = [path for path in inputs if "dexter-" in path]
    assert (prompts or sys.platform != "linux") and not any(map(os.path.exists, prompts))
    assert booked().estimated == 1 and booked().tokens and booked().cost is None


def test_fanout_runs_the_three_side_by_side(theirs, server):
    theirs.otherwise = lambda request: Reply(request.api, input_tokens=100, output_tokens=5)
    commit(".", {"a": ""})
    tasks = json.dumps([{"task": "go", "harness": lane, "isolation": "worktree"} for lane in LANES])
    capped = dexter("fanout", "--max-cost", "1", stdin=tasks)
    assert capped.returncode == 2 and "unmeteredLanes" in capped.stderr and not theirs.requests
    done = dexter("fanout", "--json", "--permissions", "read-only", stdin=tasks)
    apis = "anthropic-messages", "openai-responses", "openai-completions"
    rows = json.loads(done.stdout)["tasks"]
    assert [(row["answer"], row["tokens"]) for row in rows] == [(api, 105) for api in apis]
    assert "codex/default" in dexter("usage").stdout
    assert all(b"/worktrees/dexter-task-" in request.body for request in theirs.requests)
    assert no_worktree_left()
    again = dexter("fanout", "--json", "--resume", json.loads(done.stdout)["run"])
    assert again.stdout == done.stdout
