"""The `subagent` tool, as a parent's model sees it."""

import re
import threading
from pathlib import Path

import pytest

import dexter as sdk
from dexter.testing import Call, Failure, Reply
from tests.support.command import dexter, json_lines
from tests.support.repos import write
from tests.support.swarms import bash, by_prompt, parallel, prompt_of, text, tools_of


def told(server, call, *flags, **scripts):
    """What the parent's model is told."""
    server.otherwise = by_prompt(parent=[call], **scripts)
    done = dexter(*flags, "-p", "parent secret-plan")
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def child_requests(server):
    return [r for r in server.requests if not prompt_of(r).startswith("parent")]


def test_a_single_task_gives_its_answer(server):
    answer = told(server, Call("subagent", {"task": "look"}), look=["Found it."])
    assert answer == "## worker 1: done\nFound it."


def test_e8_a_child_sees_its_task_alone(server):
    told(server, Call("subagent", {"task": "look"}))
    (request,) = child_requests(server)
    assert b"secret-plan" not in request.body
    assert len(request.body) < len(server.requests[0].body)


def test_tasks_run_at_once_and_come_back_in_order(server):
    together = threading.Barrier(8, timeout=30)

    def late_ones_first(request):
        together.wait()
        number = int(prompt_of(request).split()[1])
        return Reply(f"answer {number}", pause_seconds=(8 - number) * 0.01)

    answer = told(server, parallel(*(f"part {n}" for n in range(1, 9))), part=[late_ones_first])
    assert answer == "\n\n".join(f"## worker {n}: done\nanswer {n}" for n in range(1, 9))


def test_no_more_run_at_once_than_the_setting_allows(server, settings):
    settings(subagents={"concurrency": 2})
    step = bash("echo + >> log; sleep 0.1; echo - >> log")
    told(server, parallel(*["part"] * 5), part=[step])
    marks = Path("log").read_text().split()
    assert len(marks) == 10
    assert max(marks[:n].count("+") - marks[:n].count("-") for n in range(11)) <= 2


def test_a_call_takes_eight_tasks_unless_the_setting_says_more(server, settings):
    assert "at most 8 tasks" in told(server, parallel(*["part"] * 9))
    assert not child_requests(server)
    settings(subagents={"maxParallelTasks": 64, "concurrency": 64})
    assert told(server, parallel(*["part"] * 64)).count(": done") == 64


def test_a_chain_passes_each_answer_on(server):
    call = Call("subagent", {"chain": [{"task": "first"}, {"task": "second got {previous}"}]})
    answer = told(server, call, first=["a {previous} \\1"])
    assert answer.endswith("## worker 2: done\nsecond got a {previous} \\1")


def test_a_chain_stops_at_a_failure(server):
    call = Call("subagent", {"chain": [{"task": "first"}, {"task": "second"}]})
    answer = told(server, call, first=[Failure(400, "bad luck")])
    assert "worker 1: failed" in answer
    assert "It was not started. The chain stopped at step 1." in answer
    assert len(child_requests(server)) == 1


def test_e5_a_failure_is_told_with_its_cause_words_and_transcript(server):
    script = [Reply("Halfway.", [bash("true")]), Failure(400, "bad luck")]
    answer = told(server, parallel("bad", "good"), bad=script)
    assert re.search(r"worker 1: failed\n.*bad luck", answer)
    assert "not a result:\nHalfway." in answer
    assert "Halfway." in Path(re.search("Transcript: (.*)", answer)[1]).read_text()
    assert answer.endswith("## worker 2: done\ngood")


def test_e8_each_long_answer_is_cut_with_a_path_to_the_rest(server, agent_dir):
    server.install(agent_dir, contextWindow=1_000_000, maxTokens=64_000)
    long = "".join(f"line {n}\n" for n in range(9000))
    server.otherwise = by_prompt(
        parent=[parallel("long", "long", "short"), "ok"], long=[Reply(long, piece_chars=9999)]
    )
    assert dexter("-p", "parent").returncode == 0
    *cut, short = text(server.requests[-1].json["messages"][-1]).split("## ")[1:]
    assert short == "worker 3: done\nshort"
    for part in cut:
        assert 45_000 < len(part) < 52_000
        assert Path(re.search(r"(/\S+\.\w+)", part)[1]).read_text().strip() == long.strip()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "exactly one of"),
        ({"task": "a", "tasks": [{"task": "b"}]}, "exactly one of"),
        ({"tasks": [{"task": "a"}, {"task": " "}]}, "Task 2: The task is empty"),
        ({"tasks": [{"task": "a"}, {"task": "b", "agent": "nobody"}]}, "Task 2: There is no agent"),
    ],
)
def test_a_bad_call_starts_nothing(server, arguments, words):
    assert words in told(server, Call("subagent", arguments))
    assert not child_requests(server)


def test_only_the_top_agent_is_urged_to_fan_out(server, settings):
    guidance = (Path(sdk.__file__).parent / "extensions/subagents/guidance.md").read_text().strip()
    assert len(guidance) <= 600
    told(server, parallel("part"), "--max-depth", 2)
    top, child = (r.json["tools"][tools_of(r).index("subagent")] for r in server.requests[:2])
    assert guidance in top["function"]["description"]
    assert guidance not in child["function"]["description"]


def test_e2_the_parents_usage_includes_its_children(server):
    reply = Reply("ok", input_tokens=1000, output_tokens=100)
    calling = Reply(calls=[parallel("part", "part")], input_tokens=1000, output_tokens=100)
    server.otherwise = by_prompt(parent=[calling, reply], part=[reply])
    done = dexter("-p", "parent")
    assert "4 requests, 4,400 tokens, $0.0180" in done.stderr


def test_progress_is_coalesced(server):
    words = Reply("word " * 2000, piece_chars=5)
    server.otherwise = by_prompt(parent=[parallel(*["part"] * 4), "ok"], part=[words])
    events = json_lines(dexter("--mode", "json", "-p", "parent").stdout)
    assert 0 < sum(event["type"] == "tool_execution_update" for event in events) < 400


def test_a_child_reads_the_context_files_as_they_are_now(server):
    calls = [parallel("part"), bash("echo Use tabs. > AGENTS.md"), parallel("part again")]
    server.otherwise = by_prompt(parent=calls)
    dexter("-p", "parent")
    assert [b"Use tabs." in r.body for r in child_requests(server)] == [False, True]


def test_a_child_has_its_parents_model_and_key(server, new_server, agent_dir):
    told(server, parallel("part"), "--model", "scripted/model", "--api-key", "given-key-123")
    assert child_requests(server)[0].headers["authorization"] == "Bearer given-key-123"


def test_a_task_is_complete_when_it_settles_though_its_process_lingers(server, agent_dir):
    write(
        agent_dir / "extensions" / "slow.py",
        "import asyncio, pathlib\nfrom dexter import hooks\n"
        "def setup(api):\n"
        "    async def linger(hook):\n"
        "        while api.is_child and not pathlib.Path('answered').exists():\n"
        "            await asyncio.sleep(0.01)\n"
        "        pathlib.Path(f'released-{api.is_child}').touch()\n"
        "    api.on(hooks.SessionShutdown, linger)\n",
    )
    server.otherwise = by_prompt(parent=[parallel("part"), bash("touch answered")])
    assert dexter("-p", "parent").returncode == 0
    assert Path("released-True").exists()


def test_a_childs_session_is_not_the_one_that_continues(server):
    told(server, parallel("part"))
    dexter("-c", "-p", "more")
    assert prompt_of(server.requests[-1]).startswith("parent")
