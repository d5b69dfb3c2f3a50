"""Following the processes that a test's commands start, by the ids that they write to files."""

import subprocess
from pathlib import Path

from tests.support.waiting import wait_until


def pid_in(name):
    """Wait for `echo $$ > name`."""
    path = Path(name)
    wait_until(lambda: path.exists() and path.read_text().endswith("\n"))
    return int(path.read_text())


def ps(field, pid):
    """A column of `ps`, or nothing if there is no such process."""
    command = ["/bin/ps", "-ww", "-o", f"{field}=", "-p", str(pid)]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def running(pid):
    """An orphan stays a zombie for as long as init likes."""
    return ps("stat", pid)[:1] not in ("", "Z")
