"""`dexter fanout --cluster`, with a real server, workers and remote."""

import json
import re
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from dexter.swarm.fanout.onlooker import Onlooker
from dexter.testing import Call, Failure, Reply
from tests.support.clients import (
    PAID,
    PAID_DOLLARS,
    altered,
    only_run,
    read_until,
    run_altered,
    tickets,
    usage,
)
from tests.support.cluster import cluster  # noqa: F401
from tests.support.command import DEXTER, dexter, start
from tests.support.fanouts import fanout, listed, resume, statuses
from tests.support.repos import commit, git, write
from tests.support.swarms import HANG, bash, by_prompt, parallel, prompt_of
from tests.support.temporal import temporal  # noqa: F401
from tests.support.waiting import wait_until

# ruff: noqa: F811
OPEN = ("--permissions", "unrestricted")


def paid(*calls):
    return Reply(calls=calls, input_tokens=1000, output_tokens=100)


def test_the_report_is_that_of_a_local_run(cluster, server, agent_dir, project):
    cluster.worker(*OPEN)
    server.otherwise = by_prompt(
        plain=[PAID],
        edit=[paid(bash("cat draft.txt >> made.txt")), PAID],
        apart=[paid(bash("echo x > apart.txt")), PAID],
        value=[paid(Call("submit", {"n": 3}))],
        broken=[Failure(400, "no such thing")],
    )
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    tasks = ["plain", "edit", {"task": "apart", "isolation": "worktree"}]
    tasks += [{"task": "value", "schema": schema}, "broken"]
    write("draft.txt", "uncommitted\n")

    def seen(*flags):
        done, report = fanout(tasks, *OPEN, "--max-cost", 5, *flags)
        page = Onlooker(next(agent_dir.glob(f"fanout/*_{report['run']}.jsonl")))
        page.catch_up()
        for task in report["tasks"]:
            assert (
                json.loads(Path(task["transcript"]).read_text().splitlines()[0])["type"]
                == "session"
            )
        assert git("show", f"{report['tasks'][2]['branch']}:apart.txt") == "x"
        shown = {n: (r.status, r.answer, r.usage) for n, r in page.results.items()}
        text = json.dumps(report | {"cost": round(report["cost"], 9)}) + done.stderr.split("\n")[-3]
        varying = r'"(run|durationMs|transcript|branch)": [^,}]+|On [^:]+: |The [^"]+ lacks [^"]+'
        return done.returncode, re.sub(varying, "", text), shown

    here, spent = seen(), usage()
    (agent_dir / "models.json").unlink()  # the client needs no key, and no provider
    assert seen(*cluster.flags) == here
    assert (project / "made.txt").read_text() == "uncommitted\n" * 2
    assert (cluster.refs(), tickets(agent_dir)) == ([], [])
    both = usage()
    assert both["total"]["cost"] == pytest.approx(2 * spent["total"]["cost"])
    assert "(cluster)" not in json.dumps(both)


@pytest.mark.long
def test_markdown_and_progress_are_those_of_a_local_run(cluster, server):
    cluster.worker("--concurrency", "1")
    server.otherwise = PAID

    def seen(*flags):
        done = dexter("fanout", "--concurrency", 1, *flags, stdin=listed("a", "b", "c"))
        return re.sub(r"Run \w+|[\d.]+ s,", "", done.stdout + done.stderr)

    assert seen(*cluster.flags) == seen()
    assert usage()["total"]["cost"] == pytest.approx(6 * PAID_DOLLARS)  # with no cap, too


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["fanout", "--cluster", "localhost:1"], "--cluster needs --via"),
        (["-p", "x", "--via", "origin"], "--via needs --cluster"),
        (["keepalive", "--via", "origin"], "--via needs --cluster"),
        (["build", "--cluster", "localhost:1", "--via", "."], "Unknown flag --cluster"),
        (["vortex", "--cluster", "localhost:1", "--via", "."], "Unknown flag --cluster"),
        (["acp", "--cluster", "localhost:1", "--via", "."], "Unknown flag --cluster"),
        (["mcp", "serve", "--cluster", "localhost:1", "--via", "."], "Unknown flag --cluster"),
        (["fanout", "--cluster", "nowhere", "--via", "."], "HOST:PORT"),
        (["fanout", "--cluster", "nowhere", "--via", "lost"], "leads to no repository"),
        (["fanout", "--cluster=a", "--via=.", "--model=m", "--api-key=k"], "their own keys"),
        (["fanout", "--cluster=a", "--via=.", "-e", "own.py"], "only on this machine"),
    ],
)
def test_flags_that_cannot_hold_are_refused(words, said, project, agent_dir):
    commit(project)
    done = dexter(*words, stdin=listed("a"))
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr
    assert not list(agent_dir.glob("fanout/*"))


@pytest.mark.long
def test_a_cap_holds_for_all_workers_and_a_higher_one_finishes(cluster, server):
    cluster.worker(), cluster.worker()
    server.otherwise = Reply("Done.", input_tokens=1000, output_tokens=250)
    done, report = fanout([f"t{n}" for n in range(30)], *cluster.flags, "--max-tokens", 25_000)
    assert (done.returncode, set(statuses(report))) == (3, {"done", "limit"})
    assert 10_000 < report["tokens"] == 1250 * len(server.requests) <= 25_000
    assert all("--max-tokens 25000" in t["error"] for t in report["tasks"] if t["error"])
    done, report = resume(report["run"], "--max-tokens", "1m")
    assert (done.returncode, report["tokens"], len(server.requests)) == (0, 37_500, 30)


@pytest.mark.long
def test_it_says_that_no_worker_or_server_answers_and_waits(cluster, server, temporal):
    server.otherwise = PAID
    with start("fanout", *cluster.flags, write("../tasks.json", listed("a"))) as client:
        read_until(client, f"start one with `dexter worker --cluster {cluster.address}`")
        temporal.kill()
        read_until(client, f"Temporal does not answer at {cluster.address}")
        temporal.start()
        cluster.worker()
        assert b"1 of 1 done" in client.communicate()[0]


@pytest.mark.long
def test_an_interrupt_with_no_worker_leaves_nothing(cluster, agent_dir):
    words = ("fanout", "--json", "--max-cost", 5, *cluster.flags)
    with start(*words, write("../tasks.json", listed("a"))) as client:
        read_until(client, "No worker answers")
        client.send_signal(signal.SIGINT)
        report = json.loads(client.communicate()[0])
    assert (client.returncode, statuses(report), report["cost"]) == (130, ["aborted"], 0)
    assert (cluster.refs(), tickets(agent_dir)) == ([], [])


@pytest.mark.long
def test_an_interrupt_stops_every_worker_and_keeps_their_work(cluster, server, project):
    cluster.worker(*OPEN, "--concurrency", "1"), cluster.worker(*OPEN, "--concurrency", "1")
    server.otherwise = by_prompt(
        a=[paid(bash("echo a > a.txt")), HANG], b=[paid(bash("echo b > b.txt")), HANG]
    )
    tasks = write("../tasks.json", listed("a", {"task": "b", "isolation": "worktree"}, "c"))
    with start("fanout", "--json", "--concurrency", 2, *OPEN, *cluster.flags, tasks) as client:
        wait_until(lambda: len(server.requests) == 4)
        client.send_signal(signal.SIGINT)
        report = json.loads(client.communicate()[0])
    assert (client.returncode, statuses(report)) == (130, ["aborted"] * 3)
    wait_until(lambda: sum(request._abandoned for request in server.requests) == 2)
    assert (project / "a.txt").read_text() == "a\n"
    assert git("show", f"{(branch := report['tasks'][1]['branch'])}:b.txt") == "b"
    assert report["tasks"][2]["error"].startswith("It was not started")
    assert report["cost"] >= 2 * PAID_DOLLARS
    assert cluster.refs() == []
    server.otherwise = PAID
    assert branch in resume(report["run"])[1]["tasks"][1]["notes"][-1]


@pytest.mark.long
def test_an_interrupt_says_that_the_server_is_away_and_a_resume_learns_the_rest(
    cluster, server, temporal
):
    cluster.worker()
    release = threading.Event()
    server.otherwise = lambda request: release.wait(60) and PAID
    words = ("fanout", "--json", "--max-cost", 5, *cluster.flags)
    change = "constant('swarm.cluster.client.sitting', 'STOP_SECONDS', 1)"
    argv = altered(change, *words, write("../tasks.json", listed("a")))
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as client:
        wait_until(lambda: server.requests)
        temporal.kill()
        client.send_signal(signal.SIGINT)
        out, said = client.communicate()
    assert b"Temporal could not be reached, so the run may go on" in said
    assert json.loads(out)["cost"] == pytest.approx(5)
    temporal.start()
    release.set()
    done, report = resume(json.loads(out)["run"], "--max-cost", 10)
    assert (done.returncode, cluster.refs()) == (0, [])
    assert PAID_DOLLARS <= round(report["cost"], 9) < 1


STEPS = [
    ("swarm.cluster.transfer.courier", "Courier", "ship", "before"),
    ("swarm.cluster.transfer.courier", "Courier", "ship", "after"),
    ("swarm.cluster.handle", "Run", "start", "before"),
    ("swarm.cluster.handle", "Run", "start", "after"),
    ("swarm.cluster.handle", "Run", "fund", "before"),
    ("swarm.cluster.handle", "Run", "fund", "after"),
    ("swarm.cluster.transfer.courier", "Courier", "receive", "after"),
    ("guard.cluster_funds", "ClusterFunds", "book", "after"),
    ("swarm.batch", "Batch", "settle", "after"),
    ("guard.cluster_funds", "ClusterFunds", "wind_up", "before"),
    ("guard.cluster_funds", "ClusterFunds", "wind_up", "after"),
    ("swarm.cluster.transfer.courier", "Courier", "remove", "before"),
    ("swarm.cluster.transfer.courier", "Courier", "remove", "after"),
    ("swarm.cluster.client.tickets", "Ticket", "discard", "after"),
]


@pytest.mark.long
@pytest.mark.parametrize("step", STEPS, ids=lambda step: f"{step[3]}-{step[2]}")
def test_after_a_kill_a_resume_counts_everything_once(step, cluster, server, agent_dir, project):
    cluster.worker(*OPEN)
    server.otherwise = by_prompt(**{n: [paid(bash(f"echo {n} >> {n}.txt")), PAID] for n in "abc"})
    words = ("fanout", *OPEN, "--max-cost", 5, *cluster.flags)
    killed = run_altered(f"kill{step}", *words, stdin=listed(*"abc"))
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    done, report = resume(only_run(agent_dir), cwd=project.parent)
    assert (done.returncode, len(server.requests)) == (0, 6), done.stderr
    assert report["cost"] == usage()["total"]["cost"] == pytest.approx(6 * PAID_DOLLARS)
    assert [(project / f"{name}.txt").read_text() for name in "abc"] == ["a\n", "b\n", "c\n"]
    assert (cluster.refs(), tickets(agent_dir)) == ([], [])


def killed_once_funded(cluster, tasks, *flags):
    change = "kill('swarm.cluster.client.watching', 'Watcher', 'watch_tasks', 'before')"
    killed = run_altered(change, "fanout", *cluster.flags, *flags, stdin=listed(*tasks))
    assert killed.returncode == -signal.SIGKILL, killed.stderr


@pytest.mark.long
def test_a_result_that_the_remote_has_lost_is_run_again(cluster, server, agent_dir):
    worker = cluster.worker(*OPEN)
    server.otherwise = by_prompt(a=[paid(bash("echo a >> a.txt")), PAID])
    killed_once_funded(cluster, ["a"], *OPEN)
    wait_until(lambda: "done" in worker.log)
    for ref in cluster.refs():
        git("update-ref", "-d", ref, cwd=cluster.remote)
    git("prune", cwd=cluster.remote)
    done, report = resume(only_run(agent_dir))
    assert (done.returncode, report["cost"]) == (0, pytest.approx(4 * PAID_DOLLARS))
    assert Path("a.txt").read_text() == "a\n"


@pytest.mark.long
def test_what_failed_while_the_client_was_dead_is_run_again(cluster, server, agent_dir):
    worker = cluster.worker(*OPEN)
    server.otherwise = by_prompt(a=[PAID], b=[paid(bash("echo b > b.txt")), Failure(400, "no")])
    killed_once_funded(cluster, ["a", {"task": "b", "isolation": "worktree"}], *OPEN)
    wait_until(lambda: "done" in worker.log and "failed" in worker.log)
    server.otherwise = PAID
    done, report = resume(only_run(agent_dir))
    assert (done.returncode, report["cost"]) == (0, pytest.approx(3 * PAID_DOLLARS))
    branch = re.search(r"earlier attempt left its work on the branch ([^\s.]+)", done.stdout)[1]
    assert git("show", f"{branch}:b.txt") == "b"


@pytest.mark.long
def test_a_higher_cap_reaches_the_run_under_way(cluster, server, agent_dir, temporal):
    server.otherwise = PAID
    killed_once_funded(cluster, "abc", "--max-tokens", 100)
    with start("fanout", "--resume", only_run(agent_dir), "--max-tokens", "1m") as client:
        read_until(client, "No worker answers")
        worker = cluster.worker()
        assert b"3 of 3 done; 3,300 tokens" in client.communicate()[0]
    assert "limit" not in worker.log


@pytest.mark.long
def test_a_lower_cap_stops_the_run_under_way(cluster, server, agent_dir):
    cluster.worker("--concurrency", "1")
    server.otherwise = HANG
    killed_once_funded(cluster, "abc", "--max-cost", 5)
    wait_until(lambda: server.requests)
    done, report = resume(only_run(agent_dir), "--max-cost", 0.0001)
    assert (done.returncode, statuses(report), len(server.requests)) == (3, ["limit"] * 3, 1)


@pytest.mark.long
def test_the_funds_of_a_forgotten_run_count_as_spent(cluster, server, agent_dir, temporal):
    server.otherwise = PAID
    killed_once_funded(cluster, "a", "--max-cost", 5)
    temporal.cli("workflow", "delete", "--workflow-id", tickets(agent_dir)[0].stem)
    wait_until(lambda: not json.loads(temporal.cli("workflow", "list", "-o", "json") or "[]"))
    cluster.worker()
    done, report = resume(only_run(agent_dir))
    assert "no longer has the run, so what it was allowed to spend counts as spent" in done.stderr
    assert (done.returncode, report["cost"], server.requests) == (3, pytest.approx(5), [])
    done, report = resume(report["run"], "--max-cost", 6)
    assert (done.returncode, report["cost"]) == (0, pytest.approx(5 + PAID_DOLLARS))
    assert cluster.refs() == []


@pytest.mark.long
def test_a_run_under_way_is_resumed_nowhere_else(cluster, server, agent_dir):
    killed_once_funded(cluster, "a")
    run = only_run(agent_dir)
    other = dexter("fanout", "--resume", run, "--cluster", cluster.address, "--via", ".")
    assert (other.returncode, "may still be under way" in other.stderr) == (2, True)
    server.otherwise = by_prompt(go=[bash(f"{DEXTER} fanout --resume {run}")])
    assert "is on a cluster" in dexter("-p", "go", *OPEN).stdout


@pytest.mark.long
def test_a_dead_workers_lease_counts_as_an_estimate(cluster, server):
    first = cluster.worker()
    server.script(HANG, PAID)
    words = ("fanout", "--json", "--max-cost", 5, *cluster.flags)
    with start(*words, write("../tasks.json", listed("a"))) as client:
        wait_until(lambda: server.requests)
        first.kill()
        cluster.worker()
        report = json.loads(client.communicate()[0])
    assert statuses(report) == ["done"]
    assert 2 * PAID_DOLLARS < report["cost"] == pytest.approx(report["tasks"][0]["cost"])
    assert usage()["total"]["estimated"]


@pytest.mark.long
def test_the_time_cap_holds_also_while_the_client_is_dead(cluster, server, agent_dir):
    cluster.worker().ready()
    server.otherwise = HANG
    done, report = fanout(["a"], *cluster.flags, "--max-time", "3s")
    assert (done.returncode, report["tasks"][0]["error"]) == (3, "The run reached --max-time 3s")
    next(agent_dir.glob("fanout/*")).unlink()
    killed_once_funded(cluster, "b", "--max-time", "3s")
    wait_until(lambda: [request._abandoned for request in server.requests] == [True, True])
    assert (resume(only_run(agent_dir))[0].returncode, len(server.requests)) == (3, 2)


@pytest.mark.long
@pytest.mark.parametrize(("flags", "children"), [(["--max-agents", 3], 3), (["--max-depth", 0], 0)])
def test_the_caps_on_subagents_hold_for_the_whole_run(flags, children, cluster, server):
    cluster.worker()
    server.otherwise = by_prompt(top=[parallel("child", "child", "child")])
    fanout(["top 1", "top 2"], *cluster.flags, *flags)
    assert sum(prompt_of(request) == "child" for request in server.requests) == children


@pytest.mark.long
def test_the_clients_own_rules_hold_on_a_worker(cluster, server, settings, project):
    cluster.worker(*OPEN)
    settings(permissions={"deny": ["bash(touch *)"]})
    server.otherwise = by_prompt(a=[bash("touch a.txt")], b=[bash("echo > b.txt")])
    fanout(["a", "b"], *cluster.flags)
    assert [path.name for path in project.glob("*.txt")] == ["b.txt"]
