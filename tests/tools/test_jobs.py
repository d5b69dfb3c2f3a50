import asyncio
import os
import pty
import signal
import subprocess
import sys

import pytest

from dexter.testing import Call
from dexter.tools import shell
from tests.support.command import DEXTER, dexter, start
from tests.support.pid_files import pid_in, ps, running
from tests.support.requests import tool_results
from tests.support.waiting import until, wait_until

UNTIL_GO = "until [ -e go ]; do sleep 0.01; done"
SERVER = {"command": "sleep 600 & echo $! > child; echo $$ > shell; wait", "background": True}


@pytest.mark.ssh_in_ci
async def test_c7_a_job_outlives_its_call_and_is_read_in_steps(tools, project):
    started = await tools.ok("bash", command=f"echo one; {UNTIL_GO}; echo two", background=True)
    assert 'bash_output {"id":"job1"}' in started
    assert await tools.ok("bash_output", id="job1") == "one\n[still running]"
    assert await tools.ok("bash_output", id="job1", wait=0) == "[still running]"
    (project / "go").touch()
    assert await tools.ok("bash_output", id="job1", wait=600) == "two\n[exit code 0]"
    assert await tools.ok("kill_shell", id="job1") == "[exit code 0]"


async def test_c7_a_wait_blocks_until_the_end(tools):
    job = Call("bash", {"command": "echo a; sleep 0.2; echo b; exit 2", "background": True})
    outcomes = await tools.batch(job, Call("bash_output", {"id": "job1", "wait": 600}))
    assert outcomes[1].text == "a\nb\n[exit code 2]"


async def test_c7_waiting_again_and_again_is_not_a_loop(tools, server):
    await tools.ok("bash", **SERVER)
    server.script(*[Call("bash_output", {"id": "job1", "wait": 0.001})] * 7, "Done.")
    assert (await tools.session.prompt("Wait.")).status == "done"


async def test_c7_a_job_has_a_timeout_only_if_it_is_given_one(tools, monkeypatch):
    monkeypatch.setattr("dexter.tools.bash.DEFAULT_TIMEOUT_SECONDS", 0.01)
    await tools.ok("bash", **SERVER)
    await tools.ok("bash", command="sleep 600", background=True, timeout=0.1)
    assert await tools.ok("bash_output", id="job2", wait=600) == "[stopped: timed out after 0.1 s]"
    assert await tools.ok("bash_output", id="job1", wait=0) == "[still running]"


async def test_c7_jobs_are_limited(tools, monkeypatch):
    monkeypatch.setattr(shell, "MAX_JOBS", 1)
    await tools.ok("bash", **SERVER)
    assert "stop one with kill_shell" in await tools.error("bash", **SERVER)
    await tools.ok("kill_shell", id="job1")
    assert "job2" in await tools.ok("bash", **SERVER)


async def test_c8_a_job_is_stopped_by_its_id_and_others_are_not(tools):
    await tools.ok("bash", **SERVER)
    await tools.ok("bash", command="echo $$ > other; sleep 600", background=True)
    pids = [await asyncio.to_thread(pid_in, name) for name in ("shell", "child", "other")]
    assert await tools.ok("kill_shell", id="job1") == "[stopped: by kill_shell]"
    assert list(map(running, pids)) == [False, False, True]
    assert "Jobs: job1, job2." in await tools.error("kill_shell", id=str(pids[2]))


def test_c8_neither_the_prompt_nor_the_command_is_in_process_arguments(server, where):
    server.script(Call("bash", {"command": "ps -ww -o args= -p $PPID,$$ # zebra"}), "Done.")
    assert dexter(*where, "-p", "Restart zebra").returncode == 0
    [listing] = tool_results(server.requests[-1])
    assert "dexter" in listing and "bash" in listing and "zebra" not in listing


def test_c3_a_command_cannot_reach_the_users_terminal(server, where):
    server.script(Call("bash", {"command": "[ -t 0 ] && echo stdin; : < /dev/tty"}), "Done.")
    main, terminal = pty.openpty()
    adopt = "import os, sys; os.login_tty(0); open('/dev/tty'); os.execv(sys.argv[1], sys.argv[1:])"
    try:
        subprocess.run([sys.executable, "-c", adopt, DEXTER, *where, "-p", "Go."], stdin=terminal)
    finally:
        os.close(main)
        os.close(terminal)
    [text] = tool_results(server.requests[-1])
    assert "stdin" not in text and "/dev/tty" in text and text.endswith("[exit code 1]")


async def test_c6_closing_the_session_ends_its_jobs_and_leaves_no_descriptor(server, calling):
    async def session():
        async with calling(server) as tools:
            loud = "seq 100000; echo $$ > shell; sleep 600"
            await tools.ok("bash", command=loud, background=True)
            pid = await asyncio.to_thread(pid_in, "shell")
        os.unlink("shell")
        assert not ps("stat", pid)

    await session()  # the watcher's pipe stays
    before = len(os.listdir("/dev/fd"))
    for _ in range(3):
        await session()
    await until(lambda: len(os.listdir("/dev/fd")) <= before)


async def test_c6_a_finished_job_is_reaped_without_being_asked_about(tools):
    await tools.ok("bash", command="echo $$ > shell", background=True)
    await until(lambda: not ps("stat", pid_in("shell")))


def test_c6_jobs_end_with_the_run(server, where):
    server.script(Call("bash", SERVER), lambda _: f"Started {pid_in('shell')}.")
    assert dexter(*where, "-p", "Go.").returncode == 0
    assert not running(pid_in("shell")) and not running(pid_in("child"))


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_c6_jobs_end_however_the_agent_does(server, name, where):
    number = signal.Signals[name]
    foreground = "set -m; sleep 600 & echo $! > grouped; wait"
    server.script(Call("bash", SERVER), Call("bash", {"command": foreground}))

    def heed():  # the test run itself may ignore signals, as under nohup
        for ignored in (signal.SIGINT, signal.SIGHUP):
            signal.signal(ignored, signal.SIG_DFL)

    with start(*where, "-p", "Go.", preexec_fn=heed) as agent:
        pids = [pid_in(name) for name in ("shell", "child", "grouped")]
        agent.send_signal(number)
        assert agent.wait() == (-number if name == "SIGKILL" else 128 + number)
    wait_until(lambda: not any(map(running, pids)))
