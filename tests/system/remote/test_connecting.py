import os
import pty
import select
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from dexter.system.errors import InputError, LinkLost
from dexter.system.remote import ssh
from dexter.system.remote.machine import RemoteMachine
from tests.support.sshd import HOST, RELAYED, serving
from tests.support.waiting import wait_until

long = pytest.mark.long


@pytest.mark.parametrize("host", ["", "-oProxyCommand=x", "me@-x", "a b", "a;b", "$(x)", "a\n"])
def test_a_host_is_never_an_option_or_code(host):
    with pytest.raises(InputError, match="is no host"):
        RemoteMachine(host)


def test_a_config_for_logins_does_not_break_the_stream(sshd, machine):
    lines = "RequestTTY force", "RemoteCommand echo no", "SessionType none", "StdinNull yes"
    lines += "ForkAfterAuthentication yes", "ExitOnForwardFailure yes"
    lines += (f"LocalForward 127.0.0.1:{sshd.port} 127.0.0.1:{sshd.port}",)  # it is taken
    sshd.config.write_text(sshd.config.read_text() + "\n".join(lines))
    (sshd.home_here / ".bashrc").write_text(r"printf 'Hello\0\377'; echo there >&2")
    (sshd.home_here / ".profile").write_text("printf noise; export MINE='a\nb=c'")
    machine.connect()
    assert (machine.home, machine.variables["MINE"]) == (sshd.home, "a\nb=c")


@long
@pytest.mark.parametrize(
    ("shell", "file", "line"),
    [
        ("sh", ".profile", "export MINE=1"),
        ("zsh", ".zprofile", "export MINE=1"),
        ("tcsh", ".login", "setenv MINE 1"),
        ("fish", ".config/fish/config.fish", "status is-login; and set -x MINE 1"),
    ],
)
def test_any_login_shell_will_do(tmp_path, monkeypatch, shell, file, line):
    path = shutil.which(shell) or pytest.skip(f"{shell} is not installed")
    with serving(tmp_path, monkeypatch, shell=path) as sshd, closing(RemoteMachine(HOST)) as far:
        (sshd.home_here / file).parent.mkdir(parents=True, exist_ok=True)
        (sshd.home_here / file).write_text(f"echo noise\n{line}\n")
        assert far.variables["MINE"] == "1"


@long
def test_a_login_that_never_ends_leaves_the_variables_of_ssh(sshd, machine):
    (sshd.home_here / ".profile").write_text("sleep 600")
    assert machine.variables["HOME"] == str(sshd.home)


@long
def test_a_jump_host_is_used(sshd):
    sshd.config.write_text(f"Host inner\nProxyJump {HOST}\n{sshd.config.read_text()}")
    with closing(RemoteMachine("inner")) as machine:
        assert machine.isdir(sshd.folder) and sshd.logins() == 2


@pytest.mark.parametrize("known", ["none", pytest.param("another", marks=long)])
def test_a_host_key_that_is_not_known_is_refused(sshd, machine, known):
    held = f"{HOST} {sshd.key.with_suffix('.pub').read_text()}" * (known == "another")
    sshd.known_hosts.write_text(held)
    with pytest.raises(LinkLost, match=r"Cannot connect to far \(Host key verification failed\)"):
        machine.connect()
    assert sshd.known_hosts.read_text() == held and not sshd.logins()


@long
@pytest.mark.parametrize("old", [False, True], ids=["missing", "old"])
def test_without_a_python_the_error_says_what_to_install(sshd, machine, old):
    (sshd.home_here / ".bashrc").write_text(f"PATH={sshd.bin}")
    (python := sshd.bin / "python3").unlink()
    if old:
        python.write_text("#!/bin/sh\necho dexter-link 3 6; read line")
        python.chmod(0o755)
    with pytest.raises(LinkLost, match=r"far needs python3, 3\.8 or later \(.*(3\.6|not found)"):
        machine.connect()


@long
def test_a_host_that_does_not_answer_is_given_up(sshd, machine, monkeypatch):
    monkeypatch.setattr(ssh, "CONNECT_SECONDS", 0.5)
    (sshd.home_here / ".bashrc").write_text("read line")
    with pytest.raises(LinkLost, match="no answer within"):
        machine.connect()


def test_without_ssh_the_error_says_so(monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    with pytest.raises(LinkLost, match="install OpenSSH"):
        RemoteMachine(HOST).connect()


ON_A_TERMINAL = f"""
import os, signal
os.login_tty(0)
from dexter.system.errors import LinkLost
from dexter.system.remote.machine import RemoteMachine
from tests.support.waiting import wait_until
machine = RemoteMachine({RELAYED!r})
machine.connect(terminal=True)
signal.signal(signal.SIGINT, lambda *_: None)
os.killpg(0, signal.SIGINT)
print("connected", all(machine.isdir("/") for _ in range(20)))
wait_until(machine.news)
try:
    machine.isdir("/")
except LinkLost as error:
    print(error, "The end.")
"""


@long
def test_only_the_first_connection_asks_and_ctrl_c_spares_it(sshd, pytestconfig):
    sshd.known_hosts.write_text("")
    sshd.keygen("-p", "-a", "1", "-P", "", "-N", "open sesame", "-f", sshd.key)
    main, terminal = pty.openpty()
    shown = bytearray()

    def shows(text):
        while select.select([main], [], [], 0)[0]:
            shown.extend(os.read(main, 4096))
        return text in shown

    command = [sys.executable, "-uc", ON_A_TERMINAL]
    with subprocess.Popen(command, stdin=terminal, cwd=pytestconfig.rootpath) as process:
        try:
            for question, answer in (
                (b"continue connecting", b"yes"),
                (b"passphrase", b"open sesame"),
            ):
                wait_until(lambda question=question: shows(question))
                os.write(main, answer + b"\n")
            wait_until(lambda: shows(b"connected True"))
            assert sshd.logins() == 1
            sshd.relay.cut()
            wait_until(lambda: shows(b"The end."))
        finally:
            process.kill()
            os.close(main)
            os.close(terminal)
    assert shown.count(b"passphrase") == 1 and b"Permission denied" in shown
