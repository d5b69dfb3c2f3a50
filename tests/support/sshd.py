"""A real sshd on loopback, with an account, keys and a config of its own.

It runs in a user and a mount namespace, so it needs no root and changes nothing on this machine.
The `ssh` on the test's PATH knows it as `HOST`, and as `RELAYED` through a relay that can fail.
"""

import os
import shlex
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.environment import OUTER
from tests.support.peers import program
from tests.support.waiting import wait_until

HOST, RELAYED, USER = "far", "far-relayed", "tester"
_PYTHON = os.path.realpath(OUTER.get("DEXTER_FAR_PYTHON", sys.executable))
_UID = "4242"
_MACHINES_OWN = ("/etc/profile", "/etc/bash.bashrc", "/etc/ssh/sshrc")


class Sshd:
    """`folder` and `home` exist only on the far side. The test reaches what is in them through
    `folder_here` and `home_here`. All else is the same on both sides, but for what is `hidden`."""

    def __init__(self, base, home=None, hidden=(), shell="/bin/bash"):
        self.base, self._hidden, self._shell = base, hidden, shell
        self.folder, self.folder_here = base / "srv/app", base / "behind/app"
        self.home, self.home_here = home or base / "srv/home", home or base / "behind/home"
        self.bin = base / "far-bin"
        """First on the far side's PATH, with `python3` and `rg`."""
        self.config, self.known_hosts = base / "ssh_config", base / "known_hosts"
        self.key, self.log = base / "client_key", base / "sshd.log"

    @contextmanager
    def running(self):
        for folder in (self.folder_here, self.home_here, self.bin, self.base / "srv"):
            folder.mkdir(parents=True, exist_ok=True)
        (self.bin / "python3").symlink_to(_PYTHON)
        (self.bin / "rg").symlink_to(program("rg"))
        for key in (self.key, self.base / "host_key"):
            self.keygen("-q", "-t", "ed25519", "-N", "", "-f", key)
        with ExitStack() as stack:
            while not self._start(stack):
                pass  # another took the port
            self.relay = stack.enter_context(Relay(self.port))
            self._configure_client()
            yield self

    def keygen(self, *arguments):
        beside = Path(program("ssh")).resolve().parent
        keygen = next(beside.rglob("ssh-keygen"))
        subprocess.run([keygen, *arguments], check=True, capture_output=True)

    def logins(self):
        return self.log.read_text().count("Accepted publickey")

    def _start(self, stack):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        base = self.base
        (base / "passwd").write_text(f"{USER}:*:{_UID}:{_UID}::{self.home}:{self._shell}\n")
        (base / "empty").touch()
        (base / "sshd_config").write_text(
            f'ListenAddress 127.0.0.1:{self.port}\nHostKey "{base}/host_key"\nPidFile none\n'
            f'AuthorizedKeysFile "{self.key}.pub"\nStrictModes no\nUsePAM no\n'
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            f'PermitOpen 127.0.0.1:{self.port}\nSetEnv "PATH={self.bin}:/usr/bin:/bin"\n'
        )
        command = [program("bwrap"), "--unshare-user", "--uid", _UID, "--gid", _UID]
        command += ["--die-with-parent", "--dev-bind", "/", "/"]
        command += [
            "--bind",
            base / "passwd",
            "/etc/passwd",
            "--bind",
            base / "behind",
            base / "srv",
        ]
        for path in filter(os.path.exists, _MACHINES_OWN):
            command += ["--bind", base / "empty", path]
        for path in self._hidden:
            command += ["--tmpfs", path]
        command += [program("sshd"), "-D", "-e", "-f", base / "sshd_config"]
        with self.log.open("w") as log:
            server = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stderr=log, cwd="/", env={"PATH": os.defpath}
            )
        stack.callback(server.wait)
        stack.callback(server.kill)
        wait_until(lambda: "Server listening" in self.log.read_text() or server.poll() is not None)
        assert server.poll() is None or "in use" in self.log.read_text(), self.log.read_text()
        return server.poll() is None

    def _configure_client(self):
        self.known_hosts.write_text(f"{HOST} {(self.base / 'host_key.pub').read_text()}")
        self.config.write_text(
            f"Host {RELAYED}\nPort {self.relay.port}\n"
            f"Host *\nHostName 127.0.0.1\nPort {self.port}\nUser {USER}\nHostKeyAlias {HOST}\n"
            f'IdentityFile "{self.key}"\nIdentitiesOnly yes\nIdentityAgent none\n'
            f'UserKnownHostsFile "{self.known_hosts}"\nGlobalKnownHostsFile /dev/null\n'
            "KexAlgorithms curve25519-sha256\n"  # the default takes a tenth of a second more
        )
        (wrapper := self.base / "bin/ssh").parent.mkdir()
        words = shlex.join([program("ssh"), "-F", str(self.config)])
        wrapper.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        wrapper.chmod(0o755)


class Relay:
    """Its faults strike the connections that it has at the time. Later ones work."""

    def __init__(self, target):
        self._target, self._sockets, self._silenced = target, [], set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *error):
        self._sockets.append(self._listener)
        self.cut()
        for end in self._sockets:
            end.close()

    def cut(self):
        for end in self._sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def silence(self):
        """Nothing passes any more, and neither side is told."""
        self._silenced.update(self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = (
                    self._listener.accept()[0],
                    socket.create_connection(("127.0.0.1", self._target)),
                )
                self._sockets += ends
                for pair in (ends, ends[::-1]):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass, args=pair, daemon=True).start()

    def _pass(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if source not in self._silenced:
                    sink.sendall(data)
        with suppress(OSError):
            if source not in self._silenced:
                sink.shutdown(socket.SHUT_RDWR)


@contextmanager
def serving(tmp_path, monkeypatch, **options):
    """A running `Sshd`, which the `ssh` on PATH reaches."""
    with Sshd(tmp_path.resolve() / "sshd", **options).running() as server:
        monkeypatch.setenv("PATH", f"{server.base}/bin{os.pathsep}{os.environ['PATH']}")
        yield server


@pytest.fixture
def sshd(tmp_path, monkeypatch, agent_dir):
    """The far side cannot see this side's home."""
    with serving(tmp_path, monkeypatch, hidden=[tmp_path / "home"]) as server:
        yield server
