"""The `vortex` tool runs the loop under the session's caps and rights."""

import json
from pathlib import Path

import pytest

import dexter
from dexter import Limits, Task
from dexter.testing import Call, Reply
from tests.support.repos import git
from tests.support.swarms import by_prompt, prompt_of
from tests.support.vortices import Improver, scored, scoring, subjects, vortex

CALL = {"eval": "sh eval.sh", "target": 9}


def model(arguments, improver):
    session = by_prompt(
        Go=[Call("vortex", arguments)],
        Delegate=[Call("subagent", {"task": "Go"})],
    )
    return lambda r: (improver if prompt_of(r).startswith("Iteration") else session)(r)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [({"max_cost": 0.1}, {}), ({}, {"limits": Limits(max_cost=0.1)})],
    ids=["own cap", "session's cap"],
)
async def test_a_cap_pauses_the_run_and_the_session_pays(server, arguments, options):
    scored()
    dear = Reply(calls=[Call("bash", {"command": scoring(9)})], output_tokens=5500)
    server.otherwise = model(CALL | arguments, lambda request: dear)
    result = await dexter.run(Task("Go", sandbox=False, **options))
    assert result.usage.cost > 0.08 and Path("code.sh").read_text() == "echo 5\n"
    assert len(subjects()) == 2 and git("status", "--porcelain") == ""
    if options:
        assert result.status == "limit" and result.usage.cost <= 0.1
    else:
        report = json.loads(result.answer)
        assert report["status"] == "paused" and 0.08 < report["cost"] <= 0.1


@pytest.mark.parametrize(
    ("prompt", "arguments", "options", "why"),
    [
        ("Go", {}, {"permissions": "read-only"}, "only reading is allowed"),
        ("/plan Go", {"eval": "cat GOAL.md"}, {}, "git commit"),
        ("Go", {"check": "git push"}, {}, "pushes"),
        ("Go", {}, {"limits": Limits(max_depth=0)}, "--max-depth 0"),
        ("Go", {"max_cost": -1}, {}, "from 0 up"),
        ("Go", {"eval": "no-such-program"}, {}, "no-such-program"),
        ("Delegate", {}, {}, "Only the user's own session"),
    ],
)
async def test_it_does_nothing_that_the_session_may_not(server, prompt, arguments, options, why):
    start = scored()
    server.otherwise = model(CALL | arguments, improver := Improver())
    result = await dexter.run(Task(prompt, sandbox=False, **options))
    assert why in result.answer
    assert (git("rev-parse", "HEAD"), improver.prompts) == (start, {})


async def test_what_a_session_paid_counts_at_the_next_call_and_in_a_terminal(server):
    scored()
    dear = Reply(calls=[Call("bash", {"command": scoring(9)})], output_tokens=5500)
    server.otherwise = model(CALL | {"max_cost": 0.1}, lambda request: dear)
    reports = [json.loads((await dexter.run(Task("Go", sandbox=False))).answer) for _ in "12"]
    reports.append(vortex("--eval", CALL["eval"]).report)
    for report in reports:
        assert report["status"] == "paused" and "--max-cost 0.1" in report["reason"]
        assert 0.08 < report["cost"] <= 0.1
    assert sum(prompt_of(r).startswith("Iteration") for r in server.requests) <= 2
