"""One login for a session and its subagents."""

import os
import signal
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from dexter.system import pids
from dexter.system.remote.machine import RemoteMachine
from dexter.testing import Call
from tests.support import command
from tests.support.pid_files import pid_in, ps, running
from tests.support.requests import tool_results
from tests.support.sshd import HOST, RELAYED
from tests.support.tool_calls import calling
from tests.support.waiting import until, wait_until

long = pytest.mark.long


@pytest.fixture
def short(agent_dir, monkeypatch):
    """A folder whose path has room for sockets, with a link to the agent folder."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder, "agent").symlink_to(agent_dir)
        monkeypatch.setenv("DEXTER_AGENT_DIR", f"{folder}/agent")
        yield Path(folder)


def sockets(agent_dir):
    return [path for path in agent_dir.glob("remotes/*") if path.is_socket()]


def clients(sshd):
    return [pid for pid in pids.family(os.getpid()) if f"-F {sshd.config}" in ps("args", pid)]


def child_of(parent, host=None):
    return closing(RemoteMachine(host or parent.host, parent.connection))


@long
def test_subagents_and_theirs_need_no_login(short, server, sshd, agent_dir, settings):
    settings(subagents={"maxDepth": 2})
    down, write = Call("subagent", {"task": "Go."}), Call("write", {"path": "made", "content": ""})
    server.script(down, down, write, "Wrote.", "Passed on.", "Done.")
    assert command.dexter("--remote", f"{HOST}:{sshd.folder}", "-p", "Go.").stdout == "Done.\n"
    assert "Wrote." in tool_results(server.requests[-2])[-1]
    assert (os.listdir(sshd.folder_here), sshd.logins(), sockets(agent_dir)) == (["made"], 1, [])


def test_a_child_shares_the_login_but_not_the_end(short, sshd, agent_dir):
    with closing(RemoteMachine(HOST)) as parent:
        parent.connect()
        with child_of(parent) as child:
            assert child.isdir(sshd.folder)
        assert parent.isdir(sshd.folder) and not parent.news()
    assert (sshd.logins(), sockets(agent_dir)) == (1, [])


@long
def test_a_child_on_another_host_logs_in_there(short, sshd):
    with closing(RemoteMachine(HOST)) as parent, child_of(parent, RELAYED) as child:
        assert parent.isdir("/") and child.isdir("/") and sshd.logins() == 2


@long
@pytest.mark.parametrize("how", ["cut", "kill"])
def test_both_hear_of_a_drop_and_share_the_next_login(short, sshd, how):
    with closing(RemoteMachine(RELAYED)) as parent, child_of(parent) as child:
        parent.connect()
        [master] = clients(sshd)
        child.connect()
        sshd.relay.cut() if how == "cut" else os.kill(master, signal.SIGKILL)
        for machine in (parent, child):
            wait_until(machine.news)
        assert parent.isdir("/") and child.isdir("/") and sshd.logins() == 2


@long
async def test_a_subagent_after_a_drop_shares_the_next_login(short, tools, server, sshd):
    sshd.relay.cut()
    await until(lambda: not clients(sshd))
    server.script(Call("subagent", {"task": "Go."}), "Did.", Call("ls"), "Done.")
    await tools.session.prompt("Go.")
    did, listed = tool_results(server.requests[-1])
    assert ("Did." in did, "dropped" in listed, sshd.logins()) == (True, True, 2)


@long
def test_a_child_does_not_wait_for_its_parent_to_reconnect(short, sshd):
    with closing(RemoteMachine(HOST)) as parent, child_of(parent) as child:
        parent.connect()
        os.kill(clients(sshd)[0], signal.SIGKILL)  # its socket stays
        wait_until(parent.news)
        assert child.isdir("/")


@long
def test_a_child_past_the_sessions_that_sshd_allows_logs_in(short, sshd):
    with closing(RemoteMachine(HOST)) as parent:
        children = [RemoteMachine(HOST, parent.connection) for _ in range(10)]
        try:
            assert all(machine.isdir("/") for machine in (parent, *children))
        finally:
            for child in children:
                child.close()
    assert sshd.logins() == 2


@long
@pytest.mark.parametrize("name", ["x" * 80, "a %h b"])
def test_where_no_socket_can_be_each_logs_in(short, sshd, monkeypatch, name):
    monkeypatch.setenv("DEXTER_AGENT_DIR", str(short / name))
    with closing(RemoteMachine(HOST)) as parent, child_of(parent) as child:
        assert parent.isdir("/") and child.isdir("/") and sshd.logins() == 2


@long
@pytest.mark.parametrize("opened", [False, True])
def test_the_users_own_master_is_used_but_never_started_or_ended(short, sshd, opened):
    theirs = short / "theirs"
    with sshd.config.open("a") as config:
        config.write(f"ControlMaster auto\nControlPersist 600\nControlPath {theirs}\n")
    argv = ["ssh", "-oControlPersist=no", "-N", HOST] if opened else ["true"]
    with subprocess.Popen(argv) as master:
        try:
            wait_until(lambda: theirs.exists() == opened)
            with closing(RemoteMachine(HOST)) as parent, child_of(parent) as child:
                assert parent.isdir("/") and child.isdir("/")
            assert (sshd.logins(), theirs.exists()) == (1, opened)
            assert clients(sshd) == [master.pid] * opened
        finally:
            master.kill()


@long
def test_the_master_and_its_socket_go_with_a_killed_dexter(short, server, sshd, agent_dir):
    with sshd.config.open("a") as config:
        config.write("ControlPersist 600\n")
    work = Call("bash", {"command": "echo $$ > shell; sleep 600"})
    server.script(Call("subagent", {"task": "Go."}), work)
    with command.start("--remote", f"{HOST}:{sshd.folder}", "-p", "Go.") as agent:
        started = [pid_in(sshd.folder_here / "shell"), *pids.family(agent.pid)]
        assert sockets(agent_dir)
        agent.kill()
    wait_until(lambda: not any(map(running, started)) and not sockets(agent_dir))


@long
async def test_no_other_user_or_sandboxed_command_reaches_the_socket(
    short, server, machine, agent_dir
):
    machine.connect()
    [path] = sockets(agent_dir)
    assert not (path.stat().st_mode | path.parent.stat().st_mode) & 0o077
    async with calling(server, sandbox=True) as tools:
        assert "No such file" in await tools.error("bash", command=f"ls {path}")
