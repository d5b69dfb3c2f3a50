"""Subagents and keepalive's agents on a cluster, which share a ledger with others."""

import json
import signal
import threading

import pytest

from dexter.testing import Reply
from tests.support import roadmaps
from tests.support.clients import PAID, PAID_DOLLARS, run_altered, tickets, usage
from tests.support.cluster import cluster  # noqa: F401
from tests.support.command import DEXTER, dexter, start
from tests.support.repos import git, write
from tests.support.swarms import HANG, bash, by_prompt, parallel, prompt_of
from tests.support.temporal import temporal  # noqa: F401
from tests.support.waiting import wait_until

# ruff: noqa: F811
pytestmark = pytest.mark.long
OPEN = ("--permissions", "unrestricted")
GUARD = """from dexter import hooks
def setup(api):
    api.on(hooks.ToolCall, lambda call: None)
"""


def on_workers(cluster):
    """The prompts of the requests that had a worker's key."""
    keys = [f"Bearer {key}" for key in cluster.keys]
    return [prompt_of(r) for r in cluster.server.requests if r.headers["authorization"] in keys]


def test_subagents_work_on_workers_under_the_sessions_cap(cluster, server, project, agent_dir):
    cluster.worker(*OPEN)
    server.otherwise = by_prompt(
        top=[parallel("a", "b")], a=[bash("echo a > a.txt"), PAID], b=[PAID]
    )
    done = dexter("-p", "top", *OPEN, "--max-cost", 5, *cluster.flags)
    assert done.stdout == "## worker 1: done\nDone.\n\n## worker 2: done\nDone.\n", done.stderr
    assert sorted(on_workers(cluster)) == ["a", "a", "b"]
    assert (project / "a.txt").read_text() == "a\n"
    total = usage()["total"]
    assert (total["requests"], total["estimated"]) == (5, 0)
    assert (cluster.refs(), tickets(agent_dir)) == ([], [])


def test_subagents_stop_at_the_sessions_cap(cluster, server):
    cluster.worker(*OPEN)
    calls = (bash(f"echo {n}") for n in range(100))
    costly = [Reply(calls=[call], input_tokens=3000, output_tokens=250) for call in calls]
    server.otherwise = by_prompt(top=[parallel("a", "a", "a")], a=costly)
    done = dexter("-p", "top", "--max-tokens", 40_000, *cluster.flags)
    assert "could pass --max-tokens 40000" in done.stdout + done.stderr
    assert 20_000 < 3250 * len(on_workers(cluster)) < 40_000


def test_a_fanout_in_the_agents_shell_goes_there_too(cluster, server):
    cluster.worker()
    tasks = write("../tasks.json", json.dumps([{"task": name} for name in "abc"]))
    calls = [
        bash(f"{DEXTER} fanout {tasks} --cluster a:1 --via ."),
        bash(f"{DEXTER} fanout {tasks}"),
    ]
    server.otherwise = by_prompt(top=calls)
    done = dexter("-p", "top", *OPEN, "--max-agents", 2, *cluster.flags)
    assert "2 of 3 done, 1 limit" in done.stdout
    assert "leave out --cluster" in server.requests[1].body.decode()
    assert sorted(on_workers(cluster)) == ["a", "b"]


def test_a_subagent_has_no_more_rights_than_its_parent(cluster, server, project, agent_dir):
    cluster.worker(*OPEN)
    server.otherwise = by_prompt(top=[parallel("a")], a=[bash("echo a > a.txt")])
    dexter("-p", "top", "--permissions", "read-only", *cluster.flags)
    assert (on_workers(cluster), (project / "a.txt").exists()) == (["a", "a"], False)
    write(agent_dir / "extensions" / "guard.py", GUARD)
    assert "guard.py guards this agent's calls" in dexter("-p", "top", *cluster.flags).stdout
    assert len(on_workers(cluster)) == 2


def test_a_call_gives_up_when_no_worker_comes(cluster, server, agent_dir):
    server.otherwise = by_prompt(top=[parallel("a")])
    change = "constant('swarm.crew', 'PATIENCE_SECONDS', 1)"
    done = run_altered(change, "-p", "top", "--max-cost", 5, *cluster.flags)
    assert "failed\nIt was not started. No worker answers" in done.stdout
    assert (cluster.refs(), tickets(agent_dir), usage()["total"]["estimated"]) == ([], [], 0)


def test_the_next_run_removes_what_a_killed_client_left(cluster, server, agent_dir):
    cluster.worker()
    server.otherwise = by_prompt(top=[parallel("a")], a=[HANG], again=[parallel("b")])
    with start("-p", "top", "--max-cost", 5, *cluster.flags) as client:
        wait_until(lambda: on_workers(cluster))
        client.send_signal(signal.SIGKILL)
    assert cluster.refs()
    assert usage()["total"]["estimated"] == 1
    assert dexter("-p", "again", *cluster.flags).returncode == 0
    wait_until(lambda: server.requests[1]._abandoned)
    wait_until(lambda: not cluster.refs() and not tickets(agent_dir))


def test_keepalives_lanes_work_at_once_on_workers(cluster, server, agent_dir):
    cluster.worker(*OPEN)
    roadmaps.plan(*map(roadmaps.item, "abc"))
    git("remote", "add", "up", "../remote.git")
    together, worker = threading.Barrier(3), roadmaps.Worker()

    def step(request):
        together.wait(30)
        return worker(request)

    server.otherwise = step
    (agent_dir / "models.json").unlink()
    done = roadmaps.keepalive("--parallel", 3, *OPEN, "--cluster", cluster.address, "--via", "up")
    assert (done.returncode, set(done.statuses.values())) == (0, {"done"}), done.stderr
    assert len(on_workers(cluster)) == done.report["usage"]["requests"] == 6
    assert (roadmaps.branches(), cluster.refs(), git("status", "-s")) == (["main"], [], "")


@pytest.mark.parametrize(
    ("flag", "code", "said"),
    [
        ("--max-item-tokens", 1, "It has used its share"),
        ("--max-tokens", 3, "could pass --max-tokens 30000"),
    ],
)
def test_keepalive_tells_an_items_share_from_the_runs_cap(flag, code, said, cluster, server):
    cluster.worker(*OPEN)
    roadmaps.plan(*map(roadmaps.item, "ab"))
    calls = iter(range(1000))
    server.otherwise = lambda request: Reply(
        calls=[bash(f"echo {next(calls)}")], input_tokens=3000, output_tokens=250
    )
    done = roadmaps.keepalive("--parallel", 2, flag, 30_000, *OPEN, *cluster.flags)
    assert (done.returncode, said in done.stderr) == (code, True), done.stderr
    most = 30_000 * (2 if code == 1 else 1)
    assert most / 2 < done.report["usage"]["requests"] * 3250 == 3250 * len(server.requests) <= most


def test_keepalive_waits_out_a_rolling_cap_within_an_attempt(cluster, server, agent_dir):
    cluster.worker(*OPEN)
    roadmaps.plan(roadmaps.item("a"))
    steps = [*(bash(f"echo {n}") for n in range(9)), bash("echo ok > a.txt")]
    replies = [Reply(calls=[call], input_tokens=3000, output_tokens=250) for call in steps]
    server.otherwise = roadmaps.Worker(a=[replies])
    done = roadmaps.keepalive("--max-tokens-per-hour", 20_000, *OPEN, *cluster.flags, hour=5)
    assert done.returncode == 0, done.stderr
    assert "so as not to pass --max-tokens-per-hour 20000" in done.stderr
    assert roadmaps.most_within(5, [(r._time, 3250) for r in server.requests[:-1]]) <= 20_000


def test_an_interrupted_keepalive_books_its_spend_and_resumes_there(cluster, server):
    cluster.worker(*OPEN)
    roadmaps.plan(roadmaps.item("a"))
    first = Reply(calls=[bash("echo no > a.txt")], input_tokens=1000, output_tokens=100)
    server.otherwise = roadmaps.Worker(a=[[first, HANG]])
    with roadmaps.started(*OPEN, *cluster.flags) as client:
        wait_until(lambda: len(server.requests) == 2)
        client.send_signal(signal.SIGINT)
        said = "".join(client.communicate())
    assert (client.returncode, cluster.refs()) == (130, [])
    assert " ".join(cluster.flags) in said
    assert usage()["total"]["cost"] >= PAID_DOLLARS
    assert list(roadmaps.keepalive(*OPEN, *cluster.flags).statuses.values()) == ["done"]
