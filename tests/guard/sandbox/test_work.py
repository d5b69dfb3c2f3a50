"""Ordinary work goes on in the sandbox, and ends with it."""

import fcntl
import socket
import sys
import zipfile
from pathlib import Path

import pytest

from dexter.system import pids
from tests.support import peers
from tests.support.pid_files import ps
from tests.support.waiting import wait_until

SERVE = """
import socket
server = socket.create_server(("127.0.0.1", 0))
open("port", "w").write(f"{server.getsockname()[1]}\\n")
while True: server.accept()
"""


def test_committing_branching_and_stashing(either_user, checkout):
    box = either_user.sandbox()
    box.ok("git switch -qc topic; echo b > b.txt; git add -A; git commit -qm Second")
    box.ok(
        "touch c; git stash -qu; git stash pop -q; git clean -qfd; git rebase -q main; git gc -q"
    )
    assert box.ok("git status --porcelain") == either_user.outside("git status --porcelain") == ""
    assert either_user.outside("git show --format=%s --name-only").split() == ["Second", "b.txt"]


def test_a_hook_runs_confined(account):
    account.write(".git/hooks/pre-commit", "#!/bin/sh\ntouch ran ~/ran; true").chmod(0o755)
    account.sandbox().ok("git commit -q --allow-empty -m Second")
    assert [(f / "ran").exists() for f in (account.project, account.home)] == [True, False]


@pytest.mark.long
def test_pip_installs_a_wheel(account):
    with zipfile.ZipFile(account.project / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "print('tiny')")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    box = account.sandbox(network=False)
    assert box.ok(f"{sys.executable} -m pip install -q --no-index --target lib tiny-*.whl") == ""
    assert box.ok(f"{sys.executable} lib/tiny.py") == "tiny"


def test_npm_installs_a_folder_and_its_cache_stays(account):
    npm = peers.program("npm")
    account.write("~/.npmrc", "//registry.invalid/:_authToken=a-key")
    account.write("~/tiny/package.json", '{"name": "tiny", "version": "1.0.0"}')
    account.write("~/tiny/index.js", "console.log('tiny')")
    account.write("package.json", "{}")
    box = account.sandbox(network=False)
    box.ok(f"{npm} install --offline --no-audit --no-update-notifier --install-links ~/tiny")
    assert box.ok("node -e \"require('tiny')\"") == "tiny"
    box.close()
    assert (account.home / ".npm/_cacache").is_dir()
    assert (account.home / ".npm").stat().st_mode == (account.home / "tiny").stat().st_mode


@pytest.mark.parametrize("network", [True, False], ids=["online", "offline"])
def test_an_earlier_commands_server_is_reached_even_offline(either_user, network):
    box, file = either_user.sandbox(network=network), either_user.project / "port"
    box.ask("start", f"{box.python(SERVE)} &")
    port = wait_until(lambda: file.exists() and file.read_text().strip())
    with socket.create_server(("127.0.0.1", 0)) as outer:
        ports = [port, str(outer.getsockname()[1])]
        reached = box.permitted("socket.create_connection(('127.0.0.1', int(p)))", ports)
    assert reached == (ports if network else [port])


def test_a_later_command_can_end_an_earlier_ones_process(account):
    box = account.sandbox()
    box.ask("start", holder())
    wait_until(lambda: held(account))
    box.ok("pkill -x sleep")
    wait_until(lambda: not held(account))


def test_exit_codes_and_odd_text_pass_through(account):
    folder = account.write("it's $a\nb/file").parent
    assert account.sandbox(folder).run('printf %s "$PWD"; exit 7') == (7, str(folder))


def holder(wrapper=""):
    """Processes that hold a lock for as long as one of them lives."""
    return f"exec 9> lock; flock 9; {wrapper} sh -c 'touch up; sleep 600' & wait"


def held(account):
    if not (account.project / "up").exists():
        return False
    with open(account.project / "lock") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def test_a_kill_ends_a_commands_processes(either_user):
    box = either_user.sandbox()
    box.ask("start", holder("timeout 600"))
    wait_until(lambda: held(either_user))
    box.ask("stop")
    assert (held(either_user), box.ok("echo on")) == (False, "on")


@pytest.mark.long
def test_a_timeout_ends_them_even_if_they_ignore_it(account):
    assert account.sandbox().run(f"trap '' TERM; {holder()}", seconds=1)[0] is None
    assert ((account.project / "up").exists(), held(account)) == (True, False)


@pytest.mark.parametrize("how", ["close", "SIGKILL"])
def test_our_end_is_that_of_a_process_that_left_its_session(either_user, how):
    box = either_user.sandbox()
    box.ask("start", holder("setsid"))
    wait_until(lambda: held(either_user))
    (box.close if how == "close" else box.process.kill)()
    wait_until(lambda: not held(either_user))


def test_commands_stay_confined_if_the_keeper_is_killed(account):
    box = account.sandbox(network=False)
    children = Path(f"/proc/{box.process.pid}/task/{box.process.pid}/children").read_text().split()
    (keeper,) = (int(pid) for pid in children if "bwrap" in ps("comm", pid))
    pids.kill_session(keeper)
    wait_until(lambda: box.run("sleep 600 & echo on") == (0, "on\n"))
    assert box.writable("a.txt", account.home / "new") == ["a.txt"]
