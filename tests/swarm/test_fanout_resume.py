"""A run that ends early keeps what it paid for, and its caps hold across resumes."""

import json
import signal
from contextlib import contextmanager

import pytest

from dexter.testing import Failure, Reply
from tests.support.command import DEXTER, dexter, start
from tests.support.fanouts import fanout, listed, resume, statuses
from tests.support.pid_files import pid_in, running
from tests.support.repos import commit, git, write
from tests.support.swarms import HANG, bash, by_prompt, prompt_of, tree_of
from tests.support.waiting import wait_until
from tests.support.worktrees import branches, no_worktree_left

BUSY = [Reply("Halfway.", [bash("echo $$ > busy; exec sleep 600")])]
DEAR = Reply("Paid.", input_tokens=1000, output_tokens=2000)
DEAR_COST = 0.033


@contextmanager
def halfway(server):
    """A run whose first task is done, whose second is busy and whose third has not started."""
    server.otherwise = by_prompt(busy=BUSY)
    write("tasks.json", listed("quick", "busy", "later"))
    with start("fanout", "tasks.json", "--json", "--concurrency", 1) as parent:
        try:
            run = parent.stderr.readline().split()[1].decode().rstrip(":")
            sleeper, tree = pid_in("busy"), tree_of(parent.pid)
            assert sleeper in tree
            yield parent, run
        finally:
            parent.kill()
    wait_until(lambda: not any(map(running, tree)))
    server.requests.clear()
    server.otherwise = by_prompt()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_prints_the_partial_report(server, how):
    with halfway(server) as (parent, run):
        parent.send_signal(how)
        out, err = parent.communicate()
    report = json.loads(out)
    assert (parent.returncode, statuses(report)) == (128 + how, ["done", "aborted", "aborted"])
    assert [task["answer"] for task in report["tasks"]] == ["quick", "Halfway.", ""]
    assert report["tasks"][1]["cost"] > 0
    assert f"`dexter fanout --resume {run}`" in err.decode()


def test_after_sigkill_a_resume_pays_only_for_the_rest(server, agent_dir, tmp_path):
    with halfway(server) as (_, run):
        second = dexter("fanout", "--resume", run)
        assert (second.returncode, "under way in another process" in second.stderr) == (2, True)
    (saved,) = (agent_dir / "fanout").iterdir()
    with saved.open("a") as file:
        file.write('{"type": "result", "number": 2, "resu')
    done, report = resume(run.upper(), cwd=tmp_path)
    assert [prompt_of(request) for request in server.requests] == ["busy", "later"]
    assert [task["answer"] for task in report["tasks"]] == ["quick", "busy", "later"]
    assert (done.returncode, report["run"]) == (0, run)
    assert report["cost"] > sum(task["cost"] for task in report["tasks"])
    assert str(tmp_path.resolve() / "project").encode() in server.requests[0].body
    assert resume(run)[1] == report
    assert len(server.requests) == 2


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.sampled(1)
def test_reports_name_every_branch_that_holds_work_and_no_other(server, tmp_path, how):
    commit(".", {"a": "old"})
    wait = f"echo $$ > {tmp_path}/{{}}; exec sleep 600".format
    server.otherwise = by_prompt(
        busy=[bash(f"echo half > a; {wait('busy')}")], idle=[bash(wait("idle"))]
    )
    tasks = ({"task": task, "isolation": "worktree"} for task in ("busy", "idle"))
    with start("fanout", write("../tasks.json", listed(*tasks)), "--json") as parent:
        run = parent.stderr.readline().split()[1].decode().rstrip(":")
        pid_in("../busy"), pid_in("../idle")
        parent.send_signal(how)
        out = parent.communicate()[0].decode()
    server.otherwise = by_prompt(busy=[bash("echo whole > a")])
    done, report = resume(run)
    busy, idle = report["tasks"]
    (earlier,) = set(branches()) - {busy["branch"]}
    assert [git("show", f"{name}:a") for name in (earlier, busy["branch"])] == ["half", "whole"]
    assert busy["notes"] == [f"An earlier attempt left its work on the branch {earlier}."]
    assert (done.returncode, idle["branch"], "notes" in idle) == (0, None, False)
    assert no_worktree_left() and resume(run)[1] == report
    if how == signal.SIGINT:
        assert [task["branch"] for task in json.loads(out)["tasks"]] == [earlier, None]
        assert out.count("dexter/task-") == 1


def test_e1_a_cap_covers_every_resume_until_a_higher_one_is_named(server):
    server.otherwise = DEAR
    done, report = fanout(["x"] * 12, "--max-cost", 0.15)
    assert (done.returncode, set(statuses(report))) == (3, {"done", "limit"})
    paid = statuses(report).count("done")
    done, again = resume(report["run"])
    assert (done.returncode, again["cost"] <= 0.15) == (3, True)
    assert statuses(again).count("done") == paid
    done, last = resume(report["run"], "--max-cost", 5)
    assert (done.returncode, statuses(last)) == (0, ["done"] * 12)
    assert last["cost"] == pytest.approx(again["cost"] + (12 - paid) * DEAR_COST)


def test_the_time_cap_covers_every_resume(server):
    server.otherwise = HANG
    done, report = fanout(["x"], "--max-time", 1)
    assert (done.returncode, statuses(report)) == (3, ["limit"])
    server.otherwise = "Fine."
    done, again = resume(report["run"])
    assert again["tasks"][0]["error"] == "It was not started. The run reached --max-time 1s"
    assert resume(report["run"], "--max-time", "1m")[0].returncode == 0


def test_a_resume_remembers_the_flags_and_takes_new_ones(server):
    server.otherwise = by_prompt(bad=[Failure(400)])
    _, report = fanout(["good", "bad"], "--append-system-prompt", "Be brief.")
    server.otherwise = "Mended."
    _, report = resume(report["run"], "--model", "scripted-anthropic/model")
    models = [task["model"] for task in report["tasks"]]
    assert models == ["scripted/model", "scripted-anthropic/model"]
    assert b"Be brief." in server.requests[-1].body


def test_what_an_agent_spent_on_a_run_counts_when_the_user_resumes_it(server):
    write("tasks.json", listed("dear", "bad"))
    command = f"{DEXTER} fanout tasks.json --json --max-cost 1 2>/dev/null; true"
    server.otherwise = by_prompt(parent=[bash(command)], dear=[DEAR], bad=[Failure(400)])
    told = dexter("--permissions", "unrestricted", "-p", "parent").stdout
    run = json.JSONDecoder().raw_decode(told)[0]["run"]
    server.otherwise = DEAR
    assert statuses(resume(run, "--max-cost", DEAR_COST)[1]) == ["done", "limit"]
    _, report = resume(run, "--max-cost", 1)
    assert report["cost"] == pytest.approx(2 * DEAR_COST)


def test_a_run_of_a_later_version_is_refused(server, agent_dir):
    write(agent_dir / "fanout" / "x_0123abcd.jsonl", '{"type": "fanout", "version": 2}\n')
    done = dexter("fanout", "--resume", "0123abcd")
    assert (done.returncode, "is from a later Dexter" in done.stderr) == (2, True)
