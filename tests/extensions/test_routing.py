"""`dexter/auto`, with a supervisor in Anthropic's protocol and an executer in OpenAI's."""

import json
import os
import subprocess

import pytest

import dexter
from dexter import InputError, Limits, Options, Task, events
from dexter.testing import Call, Failure, Reply, ScriptedServer
from scripts.peers import PI_OFFLINE
from scripts.tmux import Tmux
from tests.ai.test_prefix import assert_each_extends_the_last
from tests.support import command
from tests.support.long_work import Worker, is_summary, output_tool, summaries, turns
from tests.support.panes import HeldReply, idle
from tests.support.peers import program
from tests.support.requests import system_prompt
from tests.support.swarms import by_prompt, parallel, prompt_of
from tests.support.transcripts import entries
from tests.support.wire import picture

AUTO = "dexter/auto"
WRITE = Call("write", {"path": "a.txt", "content": "one"})
LS = Call("ls")


@pytest.fixture(autouse=True)
def models(server, agent_dir, settings):
    """A function that changes the fields of `dear/big` and `cheap/small`."""

    def install(big=None, small=None):
        def model(id, price, fields):
            cost = {"input": price, "output": price}
            return {"id": id, "contextWindow": 128_000, "cost": cost, **(fields or {})}

        plain = {"api": "openai-completions", "baseUrl": f"{server.url}/v1"}
        providers = {
            "first": {**plain, "models": [{"id": "unpriced", "contextWindow": 128_000}]},
            "dear": {"api": "anthropic-messages", "baseUrl": server.url},
            "cheap": {**plain, "models": [model("small", 1, small)]},
        }
        providers["dear"]["models"] = [model("big", 10, big)]
        (agent_dir / "models.json").write_text(json.dumps({"providers": providers}))

    install()
    settings(modelRouting={"supervisor": "dear/big", "executer": "cheap/small"})
    return install


def asked(server):
    return " ".join(request.json["model"] for request in server.requests)


def to(server, model):
    return [request for request in turns(server) if request.json["model"] == model]


def lanes_in(path):
    return [e["data"]["lane"] for e in entries(path, "custom") if e["customType"] == "dexter.lane"]


def reservations(agent_dir):
    paths = sorted(agent_dir.glob("ledger/*.jsonl"))
    lines = (line for path in paths for line in command.json_lines(path.read_text()))
    return [line for line in lines if line["type"] == "reserve"]


def billed(step, tokens):
    fields = {"calls": [step]} if isinstance(step, Call) else {"text": step}
    return Reply(**fields, input_tokens=tokens - 10, output_tokens=10)


async def test_the_executer_takes_over_from_a_successful_change_to_the_next_prompt(server):
    missing = Call("edit", {"path": "none.txt", "edits": [{"oldText": "a", "newText": "b"}]})
    edit = Call("edit", {"path": "a.txt", "edits": [{"oldText": "one", "newText": "two"}]})
    wrapped = Call("use_tool", {"name": "write", "arguments": {"path": "b.txt", "content": ""}})
    server.script(LS, missing, WRITE, LS, "", "done", edit, "done", wrapped, "done")
    async with dexter.open_session(Options(model=AUTO)) as session:
        results = [await session.prompt(text) for text in ("one", "two", "three")]
    assert asked(server) == "big big big small small small big small big small"
    assert {(result.status, result.model) for result in results} == {("done", AUTO)}
    path = results[0].transcript
    assert lanes_in(path) == ["supervisor", "executer"] * 3
    changes = entries(path, "model_change")
    assert [(entry["provider"], entry["modelId"]) for entry in changes] == [("dexter", "auto")]


@pytest.mark.parametrize(
    ("variables", "fields", "expected"),
    [
        ({"SUPERVISOR": "small", "EXECUTER": " big "}, {}, "small big"),
        ({"SUPERVISOR": " ", "EXECUTER": ""}, {}, "big small"),
        ({"SUPERVISOR": "small"}, {"modelRouting": {"supervisor": "big"}}, "small small"),
        ({}, {"modelRouting": {"executer": "small"}, "defaultModel": "big"}, "big small"),
        ({}, {"modelRouting": {}, "defaultModel": "Dexter/Auto:low"}, "unpriced unpriced"),
    ],
)
async def test_lanes_come_from_variables_then_settings_then_the_default(
    server, settings, monkeypatch, variables, fields, expected
):
    for lane, value in variables.items():
        monkeypatch.setenv(f"DEXTER_{lane}_MODEL", value)
    settings(**fields)
    server.script(WRITE, "done")
    await dexter.run(Task("go", model=AUTO))
    assert asked(server) == expected


async def test_a_changed_setting_holds_from_the_next_request(server, settings):
    def change(request):
        settings(modelRouting={"supervisor": "unpriced"})
        return LS

    settings(defaultProvider="dexter", defaultModel="auto")
    server.script(change, "done")
    result = await dexter.run(Task("go"))
    assert asked(server) == "big unpriced" and lanes_in(result.transcript) == ["supervisor"]


@pytest.mark.parametrize(
    ("executer", "flags", "cause"),
    [
        ("cheap/nothing", [], "executer lane of dexter/auto: There is no model 'cheap/nothing'"),
        ("anthropic", [], "set ANTHROPIC_API_KEY"),
        ("dexter/auto:high", [], "name a real model"),
        ("unpriced", ["--max-cost", "5"], "The price of first/unpriced is unknown"),
        ("small", ["--api-key", "some-key"], "--api-key is for one provider"),
        (7, [], "modelRouting.executer"),
    ],
)
def test_a_lane_that_cannot_be_used_is_refused_before_any_request(
    server, settings, agent_dir, executer, flags, cause
):
    settings(modelRouting={"supervisor": "big", "executer": executer})
    done = command.dexter("-p", "go", "--model", AUTO, *flags)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and cause in done.stderr
    assert not server.requests and not list(agent_dir.glob("sessions/*/*"))


async def test_a_refused_change_of_model_leaves_the_session_as_it_was(server, settings):
    server.script("one", "two", WRITE, "three")
    async with dexter.open_session(Options(model="small")) as session:
        settings(modelRouting={"supervisor": "nothing"})
        with pytest.raises(InputError, match="supervisor lane"):
            await session.set_model(AUTO)
        await session.prompt("one")
        settings(modelRouting={"supervisor": "big"})
        await session.set_model(AUTO)
        await session.prompt("two")
        await session.set_model("unpriced")
        await session.prompt("three")
    assert asked(server) == "small big unpriced unpriced"


async def test_a5_each_model_extends_its_own_requests_and_sees_only_what_suits_it(
    server, models, settings, project
):
    def work(n):
        planned = Reply(calls=[WRITE], thinking=f"plan {n}")
        return planned, Reply(calls=[LS], thinking=f"chore {n}"), LS, "done"

    models(big={"reasoning": True, "input": ["text", "image"]}, small={"reasoning": True})
    settings(modelRouting={"supervisor": "big", "executer": "small:low"})
    (project / "a.png").write_bytes(picture())
    server.script(*work(1), *work(2), *work(3))
    heard = []
    async with dexter.open_session(Options(model=f"{AUTO}:high"), heard.append) as session:
        await session.prompt("one", ["a.png"])
        await session.prompt("two")
    assert (await dexter.run(Task("three", continue_latest=True))).model == AUTO
    big, small = to(server, "big"), to(server, "small")
    assert (len(big), len(small)) == (3, 9)
    assert_each_extends_the_last(big)
    assert_each_extends_the_last(small)
    assert b"plan 2" in big[-1].body and b"chore" not in big[-1].body
    assert b"chore 2" in small[-1].body and b"plan 2" not in small[-1].body
    assert b"image/png" in big[-1].body and b"image/png" not in small[-1].body
    assert big[-1].json["thinking"]["budget_tokens"] > 8192
    assert small[-1].json["reasoning_effort"] == "low"
    (notice,) = (event for event in heard if isinstance(event, events.Notice))
    assert notice.message.startswith("cheap/small reads only text")
    marked = [n for n, m in enumerate(big[2].json["messages"]) if "cache_control" in str(m)]
    assert marked == [len(request.json["messages"]) - 1 for request in big[1:]]


async def test_a_lane_that_may_not_think_inside_a_tool_loop_goes_on(server, models, settings):
    models(big={"reasoning": True})
    settings(modelRouting={"supervisor": "small", "executer": "big:high"})
    server.script(WRITE, Failure(400, "Expected `thinking` or `redacted_thinking`"), "done")
    assert (await dexter.run(Task("go", model=AUTO))).answer == "done"
    assert [request.json["thinking"]["type"] for request in to(server, "big")] == [
        "enabled",
        "disabled",
    ]


@pytest.mark.parametrize("executer", ["small", "big:off"])
async def test_a_bound_builds_only_on_a_count_of_the_same_model_and_level(
    server, models, settings, agent_dir, executer
):
    def count(request):
        """A token for nearly every byte for the supervisor, and few for the executer."""
        thinks = request.json.get("thinking", {}).get("type") == "enabled"
        counts.append(len(request.body.replace(b",", b"")) if thinks else 10)
        step = plan.pop(0)
        return Reply(step.text, step.calls, input_tokens=counts[-1])

    models(big={"reasoning": True})
    settings(modelRouting={"supervisor": "big:high", "executer": executer})
    plan = [Reply("x" * 3000, [WRITE]), Reply("y" * 3000, [LS]), Reply("done")] * 2
    counts, server.otherwise = [], count
    await dexter.run(Task("one", model=AUTO))
    await dexter.run(Task("two", continue_latest=True))
    held = sorted(reservations(agent_dir), key=lambda line: line["time"])
    assert [line["lane"] for line in held] == ["supervisor", "executer", "executer"] * 2
    assert all(line["input"] >= count for line, count in zip(held, counts, strict=True))
    if executer == "small":
        assert held[3]["input"] < counts[3] + 500


async def test_a_cost_cap_holds_over_both_lanes(server):
    def dearest(request):
        call = Call("write", {"path": "a.txt", "content": str(len(server.requests))})
        limit = request.json["max_tokens"]
        return Reply(calls=[call], input_tokens=len(request.body) // 2, output_tokens=limit)

    server.otherwise = dearest
    result = await dexter.run(Task("go", model=AUTO, limits=Limits(max_cost=0.4)))
    assert result.status == "limit" and 0.3 < result.usage.cost <= 0.4
    assert asked(server).startswith("big small small")


@pytest.mark.parametrize("narrow", ["big", "small"])
async def test_compaction_keeps_both_lanes_within_the_smaller_window(server, models, narrow):
    models(**{narrow: {"contextWindow": 12_000}})
    worker = server.otherwise = Worker(12_000)
    async with dexter.open_session(Options(model=AUTO, extensions=[output_tool])) as session:
        worker.work(12, says=4000)
        worker.plan.append(Reply(calls=[WRITE]))
        worker.work(20, says=4000)
        result = await session.prompt("go")
    assert (result.status, worker.overflows) == ("done", 0)
    assert {request.json["model"] for request in summaries(server)} == {"small"}
    assert is_summary(next(r for r in server.requests if r.json["model"] == "small"))
    assert lanes_in(result.transcript) == ["supervisor", "executer"]
    assert len(to(server, "big")) == 13
    server.otherwise = "done"
    await dexter.run(Task("go", model=narrow))
    assert system_prompt(turns(server)[0]) == system_prompt(server.requests[-1])


async def test_a_lane_that_counts_more_tokens_is_not_sent_too_much(server, models):
    def answer(request):
        return (dense if request.json["model"] == "big" else sparse)(request)

    models(big={"contextWindow": 30_000})
    dense, sparse = Worker(30_000, bytes_per_token=4), Worker(128_000, bytes_per_token=12)
    server.otherwise, dense.plan = answer, [Reply(calls=[WRITE])]
    sparse.work(35, says=4000)
    async with dexter.open_session(Options(model=AUTO, extensions=[output_tool])) as session:
        await session.prompt("one")
        assert (await session.prompt("two")).status == "done"
    assert dense.overflows == 0 and len(to(server, "big")) == 2


async def test_a_smaller_window_that_a_lanes_server_names_is_kept(server):
    worker = server.otherwise = Worker(20_000)
    worker.work(3, says=9000)
    worker.plan += [Reply(calls=[WRITE]), Failure(400, "maximum context length is 20000 tokens")]
    worker.work(25, says=4000)
    result = await dexter.run(Task("go", model=AUTO, extensions=[output_tool]))
    assert (result.status, worker.overflows, worker.plan) == ("done", 0, [])


def test_subagents_are_routed_and_spend_is_shown_by_lane(server, settings):
    settings(modelRouting={"supervisor": "small", "executer": "unpriced"})
    server.otherwise = by_prompt(
        top=[billed(parallel("child"), 1000), billed("done", 1000)],
        child=[billed(WRITE, 1000), billed("done", 500)],
        plain=[billed("done", 100)],
    )
    done = command.dexter("-p", "top", "--model", AUTO)
    child = [r.json["model"] for r in server.requests if prompt_of(r) == "child"]
    assert child == ["small", "unpriced"]
    assert done.stderr.splitlines()[-1] == (
        "[dexter/auto: 4 requests, 3,500 tokens, $0.0030 + unknown; "
        "supervisor: 3 requests, 3,000 tokens, $0.0030; "
        "executer: 1 request, 500 tokens, cost unknown]"
    )
    command.dexter("-p", "plain", "--model", "small")
    by_lane = json.loads(command.dexter("usage", "--by", "lane", "--json").stdout)["lane"]
    tokens = {lane: spend["tokens"] for lane, spend in by_lane.items()}
    assert tokens == {"(none)": 100, "executer": 500, "supervisor": 3000}
    assert "\nsupervisor " in command.dexter("usage").stdout


async def test_a_role_can_name_it(server, agent_dir):
    (agent_dir / "agents").mkdir()
    role = f"---\nname: mixed\ndescription: Routed.\nmodel: {AUTO}\n---\nWork."
    (agent_dir / "agents" / "mixed.md").write_text(role)
    server.script(Call("subagent", {"agent": "mixed", "task": "go"}), WRITE, "done", "done")
    await dexter.run(Task("go", model="unpriced"))
    assert asked(server) == "unpriced big small unpriced"


def test_it_is_listed_and_goes_with_the_built_in_extensions():
    listed = command.dexter("--list-models", "auto").stdout.splitlines()
    assert listed[-1].split()[:2] == [AUTO, "router"]
    assert AUTO not in command.dexter("--list-models", "--no-extensions").stdout


def test_a_run_without_a_router_does_not_load_the_routing(server):
    server.script("ok")
    done = command.dexter("-p", "hi", env={**os.environ, "PYTHONVERBOSE": "1"})
    assert "import 'dexter.agent.gate'" in done.stderr and "dexter.agent.routing" not in done.stderr


async def test_pi_goes_on_with_a_routed_session_and_it_resumes_routed(server, tmp_path):
    server.script(WRITE, "done", "back")
    path = (await dexter.run(Task("one", model=AUTO))).transcript
    with ScriptedServer("pi is done") as theirs:
        theirs.install(tmp_path / "home" / ".pi" / "agent")
        argv, env = [program("pi"), "--session", path, "-p", "two"], os.environ | PI_OFFLINE
        done = subprocess.run(argv, env=env, input="", capture_output=True, text=True, timeout=100)
    assert done.stdout == "pi is done\n" and b"a.txt" in theirs.requests[0].body
    result = await dexter.run(Task("three", session=path))
    assert (result.model, asked(server)) == (AUTO, "big small big")


@pytest.mark.parametrize("fault", [lambda *_: 1 / 0, lambda *_: "other"])
async def test_an_extensions_router_may_wait_and_its_fault_ends_the_run(server, fault):
    async def choose(purpose, messages):
        return "only" if len(messages) == 1 else fault()

    def setup(api):
        api.register_router("Mine/One", lambda: {"only": "small"}, choose)

    server.script(LS)
    result = await dexter.run(Task("go", model="mine/one", extensions=[setup]))
    assert (result.status, asked(server)) == ("failed", "small")
    assert result.error.startswith("The router mine/one failed")


def test_the_terminal_ui_shows_the_lane_in_use_and_the_split(server, project):
    program("tmux")
    held = HeldReply()
    server.script(billed(WRITE, 1000), held.step, "again")
    with Tmux(project, os.environ, 120, 40) as pane:
        pane.run(command.DEXTER)
        pane.wait_for("context ")
        pane.send("/model")
        pane.wait_for("a supervisor and an executer")
        pane.type(AUTO)
        pane.press("Enter")
        pane.wait_for("The model is now dexter/auto.")
        pane.send("go")
        pane.wait_for("dexter/auto → executer cheap/small")
        held.write("Written.")
        held.end()
        pane.wait_for("Written.")
        idle(pane)
        pane.send("/session")
        pane.wait_for("supervisor dear/big; executer cheap/small")
        pane.wait_for("supervisor  1 request; 990 in, 0 cached, 10 out; cost $0.0100")
        pane.send("/new")
        pane.wait_for("A new session has started.")
        pane.send("more")
        pane.wait_for("dexter/auto → supervisor dear/big")
        pane.wait_for("again")
