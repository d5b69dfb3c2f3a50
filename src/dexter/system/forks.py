"""Starting Python processes of our own, each with a socket to its starter.

On Linux they are forked from a server that holds only imported modules, which takes a millisecond
and shares their memory. Elsewhere a fork is not safe, so each is a fresh interpreter.
"""

import asyncio
import gc
import importlib
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from dexter.system import debuglog, title

CAN_FORK = sys.platform == "linux"
_SERVE, _WORK = "serve", "work"
_POLL_SECONDS = 0.002


class Forks:
    """`module` has `preload()` and `main(socket)`. `main` runs in a session of its own, and must
    end when its socket closes."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._control: socket.socket | None = None
        self._unreaped: list[Callable[[], bool]] = []
        """For each process that is our own child, whether it has ended."""

    def serve_from_here(self) -> None:
        """Spares the server its imports. Only before any thread, loop, request or extension."""
        if CAN_FORK:
            self._control, theirs = socket.socketpair()
            if not (pid := os.fork()):
                os.setsid()
                os.dup2(theirs.fileno(), 0)
                _run(_SERVE, self._module)
            theirs.close()
            self._unreaped.append(lambda: os.waitpid(pid, os.WNOHANG)[0] != 0)

    def start(self) -> socket.socket:
        title.before_command()
        self._reap()
        if not CAN_FORK:
            return self._fresh(_WORK)
        ours, theirs = socket.socketpair()
        with theirs:
            if self._control:
                try:
                    socket.send_fds(self._control, [b"f"], [theirs.fileno()])
                    return ours
                except ConnectionError:  # the server was killed
                    self._control.close()
            self._control = self._fresh(_SERVE)
            socket.send_fds(self._control, [b"f"], [theirs.fileno()])
        return ours

    async def close(self) -> None:
        """Once the processes have been ended."""
        if self._control:
            self._control.close()
            self._control = None
        while self._reap():
            await asyncio.sleep(_POLL_SECONDS)

    def _reap(self) -> bool:
        self._unreaped = [ended for ended in self._unreaped if not ended()]
        return bool(self._unreaped)

    def _fresh(self, job: str) -> socket.socket:
        ours, theirs = socket.socketpair()
        find_us = "import sys; sys.path.append(sys.argv.pop(1))"
        source = f"{find_us}; from {__name__} import _run; _run(*sys.argv[1:])"
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", source, Path(__file__).parents[2], job, self._module],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._unreaped.append(lambda: process.poll() is not None)
        return ours


def _run(job: str, name: str) -> NoReturn:
    """The socket is stdin."""
    try:
        gc.disable()
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        link = socket.socket(fileno=os.dup(0))
        nowhere = os.open(os.devnull, os.O_RDWR)
        for standard in range(3):
            os.dup2(nowhere, standard)
        title.hide_before_first_command()
        title.before_command()
        module = importlib.import_module(name)
        if job == _SERVE:
            module.preload()
        gc.freeze()  # a collection would touch, and so copy, every shared page
        if job == _SERVE:
            link = _serve(link)
        gc.enable()
        module.main(link)
    except Exception as error:
        debuglog.record(error)
    finally:
        os._exit(0)


def _serve(control: socket.socket) -> socket.socket:
    """Returns in each child, with its socket. The server itself exits after the last of them."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while fds := socket.recv_fds(control, 1, 1)[1]:
        with suppress(OSError):  # no room for a process: its socket closes, which tells the starter
            if not os.fork():
                control.close()
                os.setsid()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.set_inheritable(fds[0], False)
                return socket.socket(fileno=fds[0])
        os.close(fds[0])
    with suppress(ChildProcessError):
        os.wait()  # with SIGCHLD ignored, it waits for all
    os._exit(0)
