"""The ready comparisons: the two sides differ in what is compared."""

import re

import pytest

from dexter.testing import Call
from tests.support.builds import Builder
from tests.support.evals import agent, evaluate, task, verdicts
from tests.support.peers import program
from tests.support.repos import write
from tests.support.requests import system_prompt, tool_names, tool_results, user_texts


def test_only_one_side_of_fanout_has_subagents(server):
    task()

    def step(request):
        if "subagent of its own" in system_prompt(request) and not tool_results(request):
            return Call("subagent", {"task": "Solve <one>."})
        return agent()

    server.otherwise = step
    done = evaluate("--compare", "fanout")
    assert "subagent" not in tool_names(server.requests[0])
    trials = [(t["contestant"], t["passed"], t["requests"]) for t in done.report["trials"]]
    assert trials == [("one-context", True, 2), ("fanout", True, 4)]


def test_only_one_side_of_routing_changes_its_model(server, settings):
    (task() / "start/answer").unlink()
    settings(modelRouting={"executer": "scripted-anthropic/model"})
    server.script(*[Call("write", {"path": "answer", "content": "one\n"}), "STATUS: done"] * 2)
    done = evaluate("--compare", "routing")
    assert verdicts(done) == [("one", name, True, "done") for name in ("auto", "one-model")]
    assert [request.api[:4] for request in server.requests] == ["open", "open", "open", "anth"]


def test_only_one_side_of_memory_recalls_an_earlier_session(server):
    task(fields="before: [The word is one.]")

    def step(request):
        if "The word" not in user_texts(request)[0]:
            return agent() if b"It is one." in request.body else "STATUS: not done"
        note = {"action": "add", "target": "memory", "content": "It is one."}
        return "Noted." if tool_results(request) else Call("memory", note)

    server.otherwise = step
    done = evaluate("--compare", "memory")
    assert verdicts(done) == [("one", "off", False, "not done"), ("one", "on", True, "done")]
    places = {re.search("Working directory: (.*)", system_prompt(r))[1] for r in server.requests}
    told = [place.removeprefix(done.report["folder"]) for place in places]
    assert [bool(re.fullmatch("/boxes/[0-9a-f]+/agent/work", one)) for one in told] == [True] * 2


@pytest.mark.long
def test_a_staged_build_runs_in_the_sandbox_and_its_exit_code_is_its_claim(server):
    program("bwrap")
    write("suite/one/task.md", "---\ncheck: grep -q ok alpha.txt\n---\nSolve <one>.")
    write("suite/one/solution/alpha.txt", "ok")
    builder = Builder()
    server.otherwise = lambda r: builder if b"Stage: " in r.body else agent("true")
    done = evaluate("--compare", "build", sandbox=True)
    assert verdicts(done) == [
        ("one", "one-session", False, "done"),
        ("one", "staged", True, "done"),
    ]
    assert builder.steps()[-1] == "learnings"
