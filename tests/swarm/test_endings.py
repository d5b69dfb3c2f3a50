"""However a tree of agents ends, what was done is told and nothing else is left."""

import asyncio
import os
import signal
from pathlib import Path

import pytest

import dexter as sdk
from dexter.guard.ledger import Ledger
from dexter.guard.spend import Reservation
from dexter.swarm.batch import Batch, Row
from dexter.swarm.scheduler import CHILD_MODULE, Swarm
from dexter.system.forks import Forks
from dexter.testing import Reply
from tests.support.command import DEXTER, dexter, start
from tests.support.pid_files import pid_in, running
from tests.support.repos import write
from tests.support.swarms import (
    HANG,
    bash,
    by_prompt,
    parallel,
    private_temporary_folder,
    results_in,
    tree_of,
)
from tests.support.waiting import until, wait_until

BUSY = [Reply("Halfway.", [bash("echo $DEXTER_PARENT > address; echo $$ > busy; exec sleep 600")])]
OWN_PID = (
    "import os, pathlib\n"
    "def setup(api):\n"
    "    if api.is_child:\n"
    "        pathlib.Path('child').write_text(f'{os.getpid()}\\n')\n"
)


@pytest.fixture
def nothing_left(tmp_path, monkeypatch):
    folder = private_temporary_folder(tmp_path, monkeypatch)

    def check(pids, seconds=30):
        wait_until(lambda: not any(map(running, pids)), seconds)
        socket = Path(Path("address").read_text().split(":")[0])
        wait_until(lambda: not socket.exists() and not os.listdir(folder))

    return check


async def test_e6_cancelling_keeps_what_finished_and_what_was_partial(
    server, settings, nothing_left
):
    settings(subagents={"concurrency": 1})
    server.otherwise = by_prompt(parent=[parallel("quick", "busy", "later"), "ok"], busy=BUSY)
    seen = []
    async with sdk.open_session(on_event=seen.append) as session:
        run = asyncio.create_task(session.prompt("parent"))
        sleeper = await asyncio.to_thread(pid_in, "busy")
        await until(lambda: "exec sleep" in repr(seen[-1]))
        session.abort()
        assert (await run).status == "aborted"
        await session.prompt("go on")
    (told,) = results_in(server.requests[-1])
    assert "## worker 1: done\nquick" in told
    assert "## worker 2: aborted" in told
    assert "not a result:\nHalfway." in told
    assert "## worker 3: aborted\nIt was not started." in told
    nothing_left([sleeper])


def test_a_task_that_takes_too_long_is_stopped(server, settings, nothing_left):
    settings(subagents={"timeoutSeconds": 3})
    server.otherwise = by_prompt(parent=[parallel("busy", "silent")], busy=BUSY, silent=[HANG])
    assert dexter("-p", "parent").stdout.count(": limit\nThe run reached --max-time 3") == 2
    nothing_left([pid_in("busy")])


def test_a_crashed_child_fails_alone_and_its_spend_counts(server, agent_dir, nothing_left):
    write(agent_dir / "extensions" / "pid.py", OWN_PID)
    server.otherwise = by_prompt(parent=[parallel("busy"), parallel("quick")], busy=BUSY)
    with start("-p", "parent") as parent:
        sleeper, tree = pid_in("busy"), tree_of(parent.pid)
        os.kill(pid_in("child"), signal.SIGKILL)
        out, err = parent.communicate()
    assert "worker 1: failed\nIts process ended without" in results_in(server.requests[-1])[0]
    assert out == b"## worker 1: done\nquick\n"
    assert b"5 requests" in err
    nothing_left([sleeper, *tree])


async def test_a_killed_childs_request_counts_even_while_it_looks_alive(
    server, agent_dir, monkeypatch
):
    monkeypatch.setattr(Reservation, "abandoned", False)
    write(agent_dir / "extensions" / "pid.py", OWN_PID)

    def kill(request):
        os.kill(pid_in("child"), signal.SIGKILL)
        return HANG

    server.otherwise = kill
    row, ledger = Row(1, sdk.Task("work")), Ledger.at(agent_dir / "l.jsonl", sdk.Limits(), Path())
    swarm = Swarm(ledger, sdk.UI(), print, 1, forks := Forks(CHILD_MODULE))
    await swarm.run(Batch([row], 1))
    await swarm.idle()
    await forks.close()
    ledger.close()
    assert (row.result.status, row.result.usage.requests) == ("failed", 1)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
@pytest.mark.parametrize("below", [parallel("busy", "silent"), bash(f"{DEXTER} -p busy")])
@pytest.mark.sampled(3)
def test_the_whole_tree_ends_with_its_parent(server, nothing_left, how, below):
    server.otherwise = by_prompt(
        parent=[parallel("middle", "silent")], middle=[below], busy=BUSY, silent=[HANG]
    )
    with start("--max-depth", 2, "-p", "parent") as parent:
        sleeper, tree = pid_in("busy"), tree_of(parent.pid)
        assert sleeper in tree
        parent.send_signal(how)
    nothing_left(tree)


def test_a_child_that_is_stuck_in_an_extension_ends_with_a_killed_parent(server, agent_dir):
    stuck = OWN_PID + "        while True: pass\n"
    write(agent_dir / "extensions" / "stuck.py", stuck)
    server.otherwise = by_prompt(parent=[parallel("part")])
    with start("-p", "parent") as parent:
        child, tree = pid_in("child"), tree_of(parent.pid)
        parent.kill()
    wait_until(lambda: not any(map(running, [child, *tree])))


def test_ending_a_nested_command_stops_its_task(server, nothing_left):
    command = f"{DEXTER} -p busy & until test -s busy; do sleep 0.01; done; kill -9 $!"
    gone = "while kill -0 $(cat busy) && ! grep -q zombie /proc/$(cat busy)/status; do :; done"
    server.otherwise = by_prompt(parent=[bash(command), bash(gone), "ok"], busy=BUSY)
    assert dexter("--permissions", "unrestricted", "-p", "parent").stdout == "ok\n"
    nothing_left([pid_in("busy")])
