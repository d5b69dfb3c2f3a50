import asyncio
import os
import signal

import pytest

from dexter import events
from dexter.system import pids
from dexter.system.errors import LinkLost
from dexter.system.remote import link, process
from dexter.testing import Call, Reply
from dexter.tools import disk
from tests.support.command import start
from tests.support.pid_files import pid_in, ps, running
from tests.support.sshd import RELAYED
from tests.support.waiting import until, wait_until

long = pytest.mark.long
FAMILY = "echo ran >> runs; set -m; sleep 600 & echo $! > child; echo $$ > shell; echo up; wait"
DROPPED = f"The link to {RELAYED} dropped"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(link, "SILENCE_SECONDS", 3)


def family(sshd):
    return [pid_in(sshd.folder_here / name) for name in ("shell", "child")]


def clients(sshd, parent):
    return [pid for pid in pids.family(parent) if f"-F {sshd.config}" in ps("args", pid)]


def drop(sshd, how):
    if how == "kill":
        [client] = clients(sshd, os.getpid())
        os.kill(client, signal.SIGKILL)
    else:
        getattr(sshd.relay, how)()


@pytest.mark.parametrize(
    "how", ["cut", *(pytest.param(h, marks=long) for h in ("kill", "silence"))]
)
async def test_a_command_is_ended_reported_and_not_sent_again(impatient, tools, sshd, how):
    await tools.ok("bash", command="echo $$ > job; echo begun; sleep 600", background=True)
    call = asyncio.create_task(tools.error("bash", command=FAMILY))
    started = await asyncio.to_thread(lambda: [*family(sshd), pid_in(sshd.folder_here / "job")])
    drop(sshd, how)
    text = await call
    assert text.count(DROPPED) == 1 and "may have run, and is not sent again" in text
    await until(lambda: not any(map(running, started)))
    assert f"[{DROPPED}" in await tools.ok("bash_output", id="job1")
    assert await tools.ok("read", path="runs") == "ran\n"
    assert sshd.logins() == 2 and len(clients(sshd, os.getpid())) == 1


async def test_a_drop_between_calls_is_told_once_by_the_call_that_reconnects(tools, sshd):
    (sshd.folder_here / "a").write_text("text")
    sshd.relay.cut()
    await until(lambda: not clients(sshd, os.getpid()))
    note, text = (await tools.ok("read", path="a")).split("\n")
    assert note.startswith(f"[{DROPPED}") and "ends all jobs" in note and text == "text"
    assert await tools.ok("read", path="a") == "text"


@long
async def test_a_host_that_stays_away_is_an_error_until_it_is_back(tools, sshd):
    sshd.key.rename(away := sshd.base / "away")
    sshd.relay.cut()
    await until(lambda: not clients(sshd, os.getpid()))
    assert "Cannot connect" in await tools.error("bash", command="touch a")
    away.rename(sshd.key)
    assert (await tools.ok("ls")).endswith("jobs there.]\n(The folder is empty.)")


@long
async def test_a_write_in_doubt_is_reported_and_not_sent_again(tools, sshd):
    machine, path = tools.session._parts.shell.machine, sshd.folder / "a"
    sshd.relay.silence()
    writing = asyncio.create_task(machine.change(disk.save, path, b"x", disk.digest(b"")))
    await asyncio.sleep(0)
    sshd.relay.cut()
    with pytest.raises(LinkLost, match="may have been made"):
        await writing
    assert not await machine.consult(machine.exists, path)


@long
async def test_an_idle_link_and_a_busy_loop_are_no_silence(impatient, tools, sshd):
    await tools.ok("bash", command="sleep 5; touch done", background=True)
    wait_until((sshd.folder_here / "done").exists)  # it blocks the loop
    assert await tools.ok("bash_output", id="job1", wait=60) == "[exit code 0]"


@long
@pytest.mark.parametrize(
    "call",
    [
        Call("read", {"path": "a"}),
        Call("bash", {"command": "cat a"}),
        Call("write", {"path": "a", "content": "[dexter-masked:NAME]"}),
    ],
    ids=["read", "bash", "marker"],
)
async def test_an_abort_does_not_wait_for_a_silent_link(tools, server, sshd, call):
    def abort_soon(event):
        if isinstance(event, events.ToolExecutionStart):
            sshd.relay.silence()
            asyncio.get_running_loop().call_later(0.2, tools.session.abort)

    server.script(Reply(calls=[call]), "Done.")
    tools.session.subscribe(abort_soon)
    assert (await tools.session.prompt("Go.")).status == "aborted"
    assert not tools.session._parts.shell.machine.news()


@long
async def test_a_timeout_does_not_wait_for_a_silent_link(tools, sshd, monkeypatch):
    monkeypatch.setattr(process, "END_SECONDS", 0.1)
    call = asyncio.create_task(tools.error("bash", command=FAMILY, timeout=2))
    await asyncio.to_thread(family, sshd)
    sshd.relay.silence()
    assert (await call).endswith("use background; it has not ended yet]")


@long
@pytest.mark.parametrize("silent", [False, True])
def test_a_kill_leaves_nothing_on_either_side(server, sshd, silent):
    server.script(Call("bash", {"command": f"echo $PPID > far; {FAMILY}"}))
    with start("--remote", f"{RELAYED}:{sshd.folder}", "-p", "Go.") as agent:
        assert family(sshd) and clients(sshd, agent.pid)
        started = pids.family(pid_in(sshd.folder_here / "far")) + pids.family(agent.pid)
        if silent:
            sshd.relay.silence()
        agent.kill()
    wait_until(lambda: not any(map(running, started)), 3 * link.SILENCE_SECONDS)


@long
async def test_a_kill_of_the_far_program_ends_its_commands(tools, sshd):
    await tools.ok("bash", command=f"echo $PPID > far; {FAMILY}", background=True)
    started = await asyncio.to_thread(family, sshd)
    os.kill(pid_in(sshd.folder_here / "far"), signal.SIGKILL)
    await until(lambda: not any(map(running, started)))
    assert DROPPED in await tools.ok("bash_output", id="job1", wait=60)
