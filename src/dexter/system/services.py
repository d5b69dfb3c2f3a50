"""Processes that outlive their starter on purpose. Each has a record on disk and can be stopped."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from dexter.system import jsontext, pids
from dexter.system.documents import read_document
from dexter.system.errors import DexterError
from dexter.system.files import open_private, replace_file
from dexter.system.locks import locked_path
from dexter.system.paths import Place

STOP_GRACE_SECONDS = 5.0


class Service(Struct, frozen=True):
    version: int
    pid: int
    birth: str
    """Tells the process from a later one that got its id."""
    details: dict[str, str]

    @property
    def alive(self) -> bool:
        return pids.birth(self.pid) == self.birth


def log_path(name: str) -> Path:
    return Place.SERVICES.path / f"{name}.log"


def _record_path(name: str) -> Path:
    return Place.SERVICES.path / f"{name}.json"


def find(name: str) -> Service | None:
    """The service of this name, if it runs."""
    path = _record_path(name)
    service = read_document(path, Service) if path.exists() else None
    return service if service and service.alive else None


def start(
    name: str, argv: Sequence[str], env: Mapping[str, str], details: dict[str, str]
) -> Service:
    """Start a detached process. It waits for its record, so none ever runs unregistered."""
    with locked_path(_record_path(name)):
        if find(name):
            raise DexterError(f"The {name} service is already running; stop it first.")
        with open(open_private(log_path(name), os.O_WRONLY | os.O_TRUNC), "wb") as log:
            process = subprocess.Popen(
                ["/bin/sh", "-c", 'read -r _ && exec "$@" </dev/null', "sh", *argv],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd="/",
                env=env,
                start_new_session=True,
            )
        assert process.stdin
        with process.stdin as gate:
            service = Service(1, process.pid, pids.birth(process.pid) or "", details)
            replace_file(_record_path(name), jsontext.encode(service))
            gate.write(b"\n")
        return service


def stop(name: str) -> Service | None:
    """End the service and return it, or None if it was not running."""
    with locked_path(_record_path(name)):
        service = find(name)
        if service:
            pids.signal_session(service.pid, signal.SIGTERM)
            deadline = time.monotonic() + STOP_GRACE_SECONDS
            while service.alive and time.monotonic() < deadline:
                time.sleep(0.05)
            pids.kill_session(service.pid)
        _record_path(name).unlink(missing_ok=True)
        return service
