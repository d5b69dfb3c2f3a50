import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

from dexter.system import pids, processes
from tests.support.pid_files import pid_in, running
from tests.support.waiting import wait_until

HOST = """
import asyncio, os, pathlib, sys, time
from dexter.system import processes, watcher

def start(name):
    command = processes.script("/bin/sh", f"echo $$ > {name}; exec sleep 600")
    return processes.Process(command, pathlib.Path(), os.environ, print)

async def main():
    first = start("first")
    exec(sys.argv[1])
    await asyncio.sleep(600)

asyncio.run(main())
"""


def run(source, timeout=60, **options):
    command = processes.script("/bin/sh", source)
    return processes.run(command, Path.cwd(), os.environ, timeout, **options)


def assert_ended_with_the_host(then, *names):
    """Kill a host that has started the command `first` and run the Python source `then`."""
    with subprocess.Popen([sys.executable, "-c", HOST, then]) as host:
        try:
            started = list(map(pid_in, names))
        finally:
            host.kill()
    wait_until(lambda: not any(map(running, started)))


async def test_a_program_gets_its_arguments_as_they_are():
    command = processes.program(["printf", "%s|", "a b", "$HOME", ""])
    assert await processes.run(command, Path.cwd(), os.environ, 60) == processes.Finished(
        0, "a b|$HOME||"
    )


async def test_a_missing_program_is_reported_like_a_shell_would():
    done = await processes.run(processes.program(["no-such-one"]), Path.cwd(), os.environ, 60)
    assert done.code == 127 and "no-such-one" in done.output


async def test_time_and_output_are_limited():
    assert (await run("sleep 600", timeout=0.05)).code is None
    assert await run("yes", max_bytes=4) == processes.Finished(None, "y\ny\n")


async def test_c1_c6_what_a_command_leaves_behind_is_ended():
    assert await run("sleep 600 & echo $! > child; echo hi") == processes.Finished(0, "hi\n")
    assert not running(pid_in("child"))


async def test_c1_a_process_that_leaves_the_session_does_not_hold_the_call():
    leave = "import os, time; os.setsid(); print(os.getpid(), file=open('child', 'w'), flush=True)"
    wait = "until [ -s child ]; do sleep 0.01; done"
    try:
        done = await run(f'{sys.executable} -c "{leave}; time.sleep(600)" & {wait}')
        assert done.code == 0 and running(pid_in("child"))
    finally:
        os.kill(pid_in("child"), signal.SIGKILL)


async def test_c2_a_command_that_keeps_forking_is_ended(monkeypatch):
    monkeypatch.setattr("dexter.system.supervised.TERM_GRACE_SECONDS", 0.1)
    source = "trap '' TERM; echo $$ > shell; while :; do sleep 600 & sleep 0.01; done"
    process = processes.Process(processes.script("/bin/sh", source), Path(), os.environ, print)
    session = await asyncio.to_thread(pid_in, "shell")
    assert session in pids.members(session)
    await process.end()
    assert pids.members(session) == []


def test_c6_a_kill_right_after_the_start_leaves_nothing():
    then = "print(first.session, file=open('session', 'w'), flush=True); os.kill(os.getpid(), 9)"
    assert_ended_with_the_host(then, "session")


def test_c6_a_watcher_that_was_killed_is_replaced():
    then = "while not os.path.exists('first'): time.sleep(0.01)\n"
    then += "watcher._process.kill(); watcher._process.wait(); start('second')"
    assert_ended_with_the_host(then, "first", "second")


def test_c6_a_forked_child_does_not_keep_commands_alive():
    stay = "print(os.getpid(), file=open('fork', 'w'), flush=True); time.sleep(600)"
    try:
        assert_ended_with_the_host(f"if not os.fork(): {stay}\nstart('second')", "first", "second")
    finally:
        os.kill(pid_in("fork"), signal.SIGKILL)


def test_a_birth_mark_is_steady_and_ends_with_the_process():
    with subprocess.Popen(["sleep", "600"]) as child:
        mark = pids.birth(child.pid)
        assert mark and mark == pids.birth(child.pid)
        child.kill()
        wait_until(lambda: pids.birth(child.pid) is None)
