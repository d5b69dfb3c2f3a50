"""The user's own `ssh`, from its start until our program runs on the other machine."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

from dexter.system import pids, processes, watcher
from dexter.system.errors import InputError, LinkLost, sentence
from dexter.system.files import write_all
from dexter.system.remote import bundle
from dexter.system.remote.sharing import Sharing
from dexter.system.remote.wire import Broken, read_within
from dexter.system.text import one_line, printable

CONNECT_SECONDS = 30
_CHECK_SECONDS = 10
_EXIT_SECONDS = 1.0
_KEPT_BYTES = 4096
_SSH_FAILED = 255
_HOST = re.compile(r"(?!-)(?!.*@-)[\w.@:%+/\[\]-]+")
_GREETING = re.compile(rb"dexter-link (\d+) (\d+)\n")
# What the user's config may say for a login, and would break the stream or outlive us with it.
_OPTIONS = (
    "RequestTTY=no",
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
    "PermitLocalCommand=no",
)
_NEWER_OPTIONS = ("SessionType=default", "StdinNull=no", "ForkAfterAuthentication=no")
"""Since OpenSSH 8.7. `IgnoreUnknown` would replace the user's own."""


def require_host(host: str) -> None:
    if not _HOST.fullmatch(host):
        raise InputError(f"{one_line(host)!r} is no host; name it as you would to ssh.")


class Ssh:
    """With `terminal`, it may ask the user. Else it has no terminal, and fails instead."""

    def __init__(self, host: str, terminal: bool, sharing: Sharing, arguments: list[str]) -> None:
        self._host, self._asking = host, terminal and _in_foreground()
        self._program = bundle.program().encode()
        argv = [*_ssh(host, sharing), *["-oBatchMode=yes"] * (not self._asking), "--", host]
        self._process = processes.piped([*argv, self._command(arguments)], self._asking)
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin and stdout
        self.writer, self.reader = os.dup(stdin.fileno()), os.dup(stdout.fileno())
        """Whoever starts it closes these."""
        stdin.close()
        stdout.close()
        self._watched = {self._process.pid}
        self._ending = threading.Lock()
        self._stderr = b""
        self._stderr_thread = threading.Thread(target=self._read_stderr, daemon=True)
        self._stderr_thread.start()

    def _command(self, arguments: list[str]) -> str:
        """It means the same in sh, fish and csh."""
        first = (
            'import sys;print("dexter-link %d %d"%sys.version_info[:2]);sys.stdout.flush();'
            f"exec(sys.stdin.buffer.read({len(self._program)}))"
        )
        return " ".join(["exec python3", *bundle.PYTHON_FLAGS, f"-c '{first}'", *arguments])

    def greet(self) -> None:
        """Wait for Python, past whatever the login prints, and send it the program."""
        deadline, heard = time.monotonic() + CONNECT_SECONDS, b""
        while not (found := _GREETING.search(heard)):
            try:
                left = None if self._asking else deadline - time.monotonic()
                data = read_within(self.reader, left)
            except Broken:
                raise self.failure(f"no answer within {CONNECT_SECONDS} s") from None
            if not data:
                raise self.failure("")
            heard = heard[-_KEPT_BYTES:] + data
        if self._asking:  # a jump host's ssh has no session by which the watcher could find it
            self._watched |= set(pids.family(self._process.pid))
            for pid in self._watched - {self._process.pid}:
                watcher.adopt(pid)
        self._asking = False
        if (version := (int(found[1]), int(found[2]))) < bundle.OLDEST_PYTHON:
            raise self._no_python(f"it has {version[0]}.{version[1]}")
        with suppress(BrokenPipeError):
            write_all(self.writer, self._program)

    def failure(self, reason: str) -> LinkLost:
        said = reason or self.last_error()
        if self._process.returncode != _SSH_FAILED and "python3" in said:
            return self._no_python(said)
        return LinkLost(
            f"Cannot connect to {self._host} ({said}); make `ssh {self._host}` work, and try again."
        )

    def _no_python(self, detail: str) -> LinkLost:
        oldest = ".".join(map(str, bundle.OLDEST_PYTHON))
        return LinkLost(
            sentence(f"{self._host} needs python3, {oldest} or later ({detail}); install it there")
        )

    def last_error(self) -> str:
        """Once its output has ended."""
        self.wait()
        self._stderr_thread.join(_EXIT_SECONDS / 10)
        lines = self._stderr.decode(errors="replace").strip().splitlines()
        killed = (self._process.returncode or 0) < 0
        return one_line(lines[-1]).rstrip(".") if lines and not killed else "ssh ended"

    def wait(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)

    def end(self) -> None:
        with self._ending:
            if not self._watched:
                return
            alive = self._process.poll() is None
            family = {*self._watched, *(pids.family(self._process.pid) if alive else ())}
            self._process.terminate()  # in a prompt, it puts the terminal back
            self.wait()
            self._process.kill()
            self._process.wait()
            pids.kill_session(self._process.pid)
            for pid in family - {self._process.pid}:
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            while self._watched:
                watcher.disown(self._watched.pop())

    def _read_stderr(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stderr:
            while data := os.read(stderr.fileno(), _KEPT_BYTES):
                self._stderr = (self._stderr + data)[-_KEPT_BYTES:]
                if self._asking:  # such as a request to touch a key
                    sys.stderr.write(printable(data.decode(errors="replace")))


def _ssh(host: str, sharing: Sharing) -> list[str]:
    if not (program := shutil.which("ssh")):
        raise LinkLost("There is no ssh on PATH; install OpenSSH's client.")
    found = re.search(rb"OpenSSH_\D*(\d+)\.(\d+)", _run_locally(program, "-V")[1])
    newer = not found or (int(found[1]), int(found[2])) >= (8, 7)
    shared = sharing.options(lambda: _run_locally(program, "-O", "check", "--", host)[0] == 0)
    return [program, *(f"-o{option}" for option in (*_OPTIONS, *_NEWER_OPTIONS * newer, *shared))]


def _run_locally(*argv: str) -> tuple[int, bytes]:
    """The status and stderr of an `ssh` that connects to no host."""
    said = b""
    with processes.piped(argv, terminal=False) as process:
        try:
            said = process.communicate(timeout=_CHECK_SECONDS)[1]
        except subprocess.TimeoutExpired:
            pids.kill_session(process.pid)
    watcher.disown(process.pid)
    return process.returncode, said


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
