"""`dexter eval`, with real harnesses and a scripted model."""

import json
import re
import shlex
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest

from dexter.evals.suite import BUNDLED
from dexter.testing import Failure, Raw, Reply
from tests.support.command import dexter, start
from tests.support.evals import agent, evaluate, task, verdicts
from tests.support.peers import program
from tests.support.repos import commit, write
from tests.support.requests import tool_results
from tests.support.waiting import wait_until


@pytest.fixture(autouse=True)
def nowhere_else(monkeypatch, dead_url):
    """Whatever else a harness asks for goes to a proxy that is not there."""
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, dead_url)


def test_the_check_decides_and_a_false_claim_shows(server, project):
    task("one"), task("two")
    write("lazy.md", "Be lazy.")
    good, lying = agent(), agent("true", "All fixed.\n\n**Status:** done.")
    server.otherwise = lambda request: lying if b"Be lazy." in request.body else good
    lazy = "dexter --append-system-prompt lazy.md --name '<&>'"
    done = evaluate("dexter", lazy, "--concurrency", 4, "--plot", "plot.svg")
    assert done.returncode == 0, done.stderr
    first, second = done.report["contestants"]
    assert [v[2:] for v in verdicts(done)] == [(True, "done"), (False, "done")] * 2
    assert (first["figures"]["success"]["mean"], first["difference"]) == (1, None)
    assert second["figures"]["falseClaims"]["mean"] == 1
    assert second["difference"]["success"]["mean"] == -1
    assert done.report["cost"] == pytest.approx(sum(t["cost"] for t in done.report["trials"]))
    assert sum(t["requests"] for t in done.report["trials"]) == len(server.requests) == 8
    assert len(ElementTree.parse("plot.svg").findall("{*}circle")) == 10
    assert "failed, and claimed success" in done.stderr
    assert f"{done.report['cost']:.4f}" in dexter("usage").stdout

    (project.parent / "home/.dexter/agent/models.json").unlink()  # a report needs no model
    text = dexter("eval", "--resume", done.report["run"], cwd="/").stdout
    assert re.search(r"\none +1/1 +0/1\n", text)
    assert re.search(r"\nSuccess +dexter +100% +\(34% to 100%\)\n +dex.* 0% +\(0% to 66%\)\n", text)
    assert (first["noClaim"], "1  dexter  " in text) == (0, True)
    assert re.search(r"\nSuccess +-100% +\(-100% to \+100%\) +no clear difference\n", text)
    assert "could have read the checks" in text


@pytest.mark.parametrize("harness", ["pi", "codex", "claude"])
def test_another_harness_gets_the_same_task_and_model_and_no_key(server, harness):
    program(harness), program("bwrap"), task()
    server.otherwise = agent("echo {task} > answer; env; cat ~/.*/*/*.json ~/.*/*.toml")
    done = evaluate(harness, sandbox=True)
    assert verdicts(done) == [("one", harness, True, "done")], done.stderr
    assert {request.json["model"] for request in server.requests} == {"model"}
    assert all("scripted-key" in str(r.headers) for r in server.requests)
    assert not any(b"scripted-key" in request.body for request in server.requests)
    assert done.report["trials"][0]["requests"] == len(server.requests) >= 2
    assert not any("provider" in request.json for request in server.requests)
    server.requests.clear()  # they are not ours to hold to the vendors' types


def test_the_agent_sees_no_check_no_solution_and_nothing_of_the_users(server, project, agent_dir):
    program("bwrap"), task()
    (
        write("suite/one/check/secret", "needle"),
        write(agent_dir.parent.parent / "AGENTS.md", "needle"),
    )
    commit(project)
    places = shlex.join(map(str, (project.parent, BUNDLED)))
    search = f"grep -rlE 'needl[e]|unittest|scripted-ke[y]' {places} --exclude=*.jsonl"
    server.otherwise = agent(f"{search}; git -C {project} log; touch {project}/../home/x; true")
    done = evaluate(sandbox=True)
    assert verdicts(done) == [("one", "dexter", False, "done")], done.stderr
    (seen,) = tool_results(server.requests[1])
    complaints = ("fatal: ", "touch: ", "grep: ", "Stopping at")
    assert [line for line in seen.splitlines() if not line.startswith(complaints)] == [
        "[exit code 0]"
    ]
    assert "Read-only file system" in seen
    assert b"needle" not in server.requests[0].body


def test_one_cap_holds_and_a_resume_does_the_rest_with_the_same_tasks(server):
    task("one"), task("two")
    solve = agent()
    server.otherwise = lambda request: (
        Reply("STATUS: done", output_tokens=3000) if tool_results(request) else solve
    )
    stopped = evaluate("--max-cost", 0.075)
    assert (stopped.returncode, len(stopped.report["trials"])) == (3, 1)
    assert stopped.report["cost"] <= 0.075
    assert "could pass --max-cost 0.075" in stopped.stderr
    write("suite/two/check/expected", "changed")
    run = stopped.report["run"]
    assert evaluate("--resume", run).returncode == 3
    done = evaluate("--resume", run, "--max-cost", 1)
    assert verdicts(done) == [(name, "dexter", True, "done") for name in ("one", "two")]
    assert done.report["cost"] >= sum(t["cost"] for t in done.report["trials"])


def test_a_kill_loses_only_the_trial_under_way(server):
    task()
    server.script(agent(), agent(), Raw([], then="hang"))
    with start("eval", "--suite", "suite", "--no-sandbox", "--repeats", "2") as process:
        wait_until(lambda: len(server.requests) == 3)
        run = re.search(r"Run (\w+):", "".join(process.stderr.readline().decode() for _ in "12"))[1]
        assert "under way in another process" in evaluate("--resume", run).stderr
        process.send_signal(signal.SIGKILL)
    server.script(agent(), agent())
    done = evaluate("--resume", run)
    assert [trial["repeat"] for trial in done.report["trials"]] == [1, 2]
    assert done.report["cost"] > sum(trial["cost"] for trial in done.report["trials"])


@pytest.mark.parametrize(
    ("flags", "command", "stopped"),
    [
        (("--max-turns", 1), "echo {task} > answer", "It reached --max-turns 1"),
        pytest.param(
            ("--max-item-time", "8s"),
            "echo {task} > answer; sleep 60",
            "It took over 8s",
            marks=pytest.mark.long,
        ),
    ],
)
def test_a_trial_that_uses_up_its_share_is_still_checked(server, flags, command, stopped):
    task()
    server.otherwise = agent(command)
    done = evaluate(*flags)
    assert (done.returncode, verdicts(done)) == (0, [("one", "dexter", True, "none")])
    assert done.report["trials"][0]["stopped"] == stopped


def test_an_agent_that_spoils_its_folder_has_failed(server):
    program("bwrap"), task()
    server.otherwise = agent("chmod 000 ..")
    done = evaluate(sandbox=True)
    Path(done.report["trials"][0]["folder"], "agent").chmod(0o700)
    assert (done.returncode, [v[2] for v in verdicts(done)]) == (0, [False])


def test_a_resume_takes_the_key_again_and_no_fewer_repeats(server):
    task()
    key = ("--model", "scripted/model:off", "--api-key", "the-given-key")
    server.script(Failure(401))
    run = evaluate(*key, "--repeats", 2).report["run"]
    assert "has 2 repeats already" in evaluate("--resume", run, "--repeats", 1).stderr
    server.script(Failure(401))
    evaluate("--resume", run, *key)
    assert [r.headers["authorization"] for r in server.requests] == ["Bearer the-given-key"] * 2


def test_a_providers_failure_is_not_the_contestants(server):
    task()
    server.script(agent(), Failure(503, headers={"retry-after": "120"}))
    server.otherwise = agent(words="STATUS: not done")
    done = evaluate()
    assert (done.returncode, verdicts(done)) == (0, [("one", "dexter", True, "not done")])
    assert "one starts again in" in done.stderr
    assert done.report["cost"] > done.report["trials"][0]["cost"]


@pytest.mark.parametrize(
    ("contestant", "fault"),
    [
        ("dexter", "dexter got no answer: .*401"),
        ("dexter --bogus", "exited with 2 before it asked the model: .*--bogus"),
    ],
)
def test_a_contestant_that_cannot_work_stops_the_run(server, contestant, fault):
    task("one"), task("two")
    server.otherwise = Failure(401)
    done = evaluate(contestant)
    assert (done.returncode, done.report["trials"], done.report["contestants"]) == (1, [], [])
    assert re.search(fault, done.stderr)
    assert f"dexter eval --resume {done.report['run']}" in done.stderr
    assert len(list(Path(done.report["folder"], "trials").iterdir())) == 1


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (("--model", "free/model", "--max-item-cost", 1), "price of free/model is unknown"),
        (("pi --model dexter/auto",), "pi cannot use dexter/auto"),
        (("--compare", "routing"), "Both lanes of dexter/auto are scripted/model"),
        (("dexter --thinking much",), "'much' is no level"),
        (("--resume", "0123abcd", "pi"), "A resume keeps its contestants"),
        (("--resume", "0123abcd"), "has no run '0123abcd'"),
        (("--repeats", 0), "at least 1"),
        (("--prove",), "give no report"),
    ],
)
def test_invalid_input_costs_nothing_and_leaves_no_run(server, agent_dir, arguments, fault):
    program("pi"), task()
    models = json.loads((agent_dir / "models.json").read_text())
    models["providers"]["free"] = models["providers"]["scripted"] | {"models": [{"id": "model"}]}
    (agent_dir / "models.json").write_text(json.dumps(models))
    done = evaluate(*arguments)
    assert (done.returncode, done.stdout, server.requests) == (2, "", [])
    assert fault in done.stderr
    assert not list(agent_dir.glob("evals/*"))


def test_listing_and_proving_need_no_model():
    assert re.search(r"\nknots-function +tiny +\w", dexter("eval", "--list").stdout)
    done = dexter("eval", "--prove", "--no-sandbox", "--suite", task())
    assert done.stdout == "1 check failed at the start and passed on the solution.\n"
