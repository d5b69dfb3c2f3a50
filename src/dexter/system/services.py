"""Processes that outlive their starter on purpose. Each has a record on disk and can be stopped."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from dexter.system import pids
from dexter.system.documents import refuse_later
from dexter.system.errors import DexterError
from dexter.system.files import open_private, replace_file
from dexter.system.locks import locked_path
from dexter.system.paths import Place

RECORD_VERSION = 1
STOP_GRACE_SECONDS = 5.0
_POLL_SECONDS = 0.02


class Service(Struct, frozen=True):
    version: int
    pid: int
    birth: str
    """Tells the process from a later one that got its id."""
    details: dict[str, str]

    @property
    def alive(self) -> bool:
        return pids.birth(self.pid) == self.birth


class Hooks(Struct, frozen=True):
    before: Callable[[Service], None]
    """It runs only once this has returned."""
    after: Callable[[int], None]
    """Hears its exit code in a thread, which reaps it, unless the starter has ended by then."""


def log_path(name: str) -> Path:
    return Place.SERVICES.path / f"{name}.log"


def _record_path(name: str) -> Path:
    return Place.SERVICES.path / f"{name}.json"


def find(name: str) -> Service | None:
    """The service of this name, if it runs. A damaged record names no process."""
    try:
        service = msgspec.json.decode(_record_path(name).read_bytes(), type=Service)
    except (FileNotFoundError, ValueError):
        return None
    return service if service.alive else None


def names() -> list[str]:
    """Of all that have a record, whether they still run or not."""
    return sorted(path.stem for path in Place.SERVICES.path.glob("*.json"))


@contextmanager
def starting(
    name: str,
    argv: Sequence[str],
    env: Mapping[str, str],
    details: dict[str, str],
    cwd: Path = Path("/"),
    hooks: Hooks | None = None,
) -> Iterator[Service]:
    """Start a detached process, which stays only if the block ends without an error.

    It waits for its record before it runs, so none ever runs unregistered.
    """
    service = None
    try:
        with locked_path(_record_path(name)):
            if find(name):
                raise DexterError(f"The {name} service is already running; stop it first.")
            _remove_record(name)
            process = _gated(argv, env, cwd, log_path(name))
            assert process.stdin
            with process.stdin as gate:
                service = Service(
                    RECORD_VERSION, process.pid, pids.birth(process.pid) or "", details
                )
                replace_file(_record_path(name), msgspec.json.encode(service))
                if hooks:
                    hooks.before(service)
                gate.write(b"\n")
        yield service
        if hooks:
            threading.Thread(target=lambda: hooks.after(process.wait()), daemon=True).start()
    except BaseException:
        if service:
            pids.kill_session(service.pid)
            process.wait()
            forget_unless_running(name)
        raise


def stop(name: str) -> Service | None:
    """End the service and return it, or None if it was not running."""
    if service := find(name):
        pids.signal_session(service.pid, signal.SIGTERM)
        deadline = time.monotonic() + STOP_GRACE_SECONDS
        while service.alive and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        pids.kill_session(service.pid)
    forget_unless_running(name)
    return service


def _gated(
    argv: Sequence[str], env: Mapping[str, str], cwd: Path, log: Path
) -> subprocess.Popen[bytes]:
    """A process that becomes `argv` after a line on its stdin, and ends if none comes."""
    with open(open_private(log, os.O_WRONLY | os.O_TRUNC), "wb") as output:
        return subprocess.Popen(
            ["/bin/sh", "-c", 'read -r _ && exec "$@" </dev/null', "sh", *argv],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            cwd=cwd,
            env=env,
            start_new_session=True,
        )


def discard(name: str) -> None:
    """Its log too. Only for a name that is never used again."""
    _remove_record(name)
    log_path(name).unlink(missing_ok=True)


def forget_unless_running(name: str) -> None:
    """Someone else may have started the service again in the meantime."""
    with locked_path(_record_path(name)):
        if not find(name):
            _remove_record(name)


def _remove_record(name: str) -> None:
    """That of a later Dexter may name a process that still runs."""
    path = _record_path(name)
    with suppress(FileNotFoundError):
        refuse_later(path.read_bytes(), path, RECORD_VERSION)
    path.unlink(missing_ok=True)
