"""A bare remote and real workers, each with a home and a key of its own.

Import the fixtures `cluster` and `temporal`.
"""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.conftest import PRICE
from tests.support import command
from tests.support.repos import commit, git
from tests.support.waiting import SECONDS, wait_until


class Worker:
    def __init__(self, home, address, flags, variables):
        self.home, self.agent_dir = home, home / ".dexter" / "agent"
        self._log = home / f"worker-{os.urandom(4).hex()}.log"
        self.environment = {**os.environ, "HOME": str(home), **variables}
        with self._log.open("w") as log:
            arguments = ("worker", "--cluster", address, *flags)
            self.process = command.start(
                *arguments, env=self.environment, cwd=home, stdout=subprocess.DEVNULL, stderr=log
            )

    @property
    def log(self):
        return self._log.read_text()

    def ready(self):
        wait_until(lambda: "Ready" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        return self

    def stop(self, number=signal.SIGTERM):
        """Returns its exit code."""
        self.process.send_signal(number)
        return self.process.wait(2 * SECONDS)

    def kill(self):
        self.stop(signal.SIGKILL)


class Cluster:
    """`flags` are a client's. Workers reach the scripted `server`, with the keys in `keys`."""

    def __init__(self, folder, address, server):
        self.address, self.remote, self.server = address, Path(folder) / "remote.git", server
        self.flags = ("--cluster", address, "--via", str(self.remote))
        self.workers, self.keys, self._folder = [], [], Path(folder)
        git("init", "-q", "--bare", self.remote)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for worker in self.workers:
            worker.kill()

    def new_home(self, settings=(), **model):
        home = self._folder / f"worker-{len(self.keys)}"
        self.keys.append(f"key-of-worker-{len(self.keys)}-{os.urandom(8).hex()}")
        self.server.install(folder := home / ".dexter" / "agent", **{"cost": PRICE, **model})
        models = folder / "models.json"
        models.write_text(models.read_text().replace("scripted-key", self.keys[-1]))
        fields = {"retry": {"baseDelayMs": 1}, **dict(settings)}
        (folder / "settings.json").write_text(json.dumps(fields))
        return home

    def worker(self, *flags, home=None, settings=(), variables=(), sandbox=False):
        """Start one. It need not be `ready()` before it is given work."""
        flags = flags if sandbox else ("--no-sandbox", *flags)
        home = home or self.new_home(settings)
        self.workers.append(Worker(home, self.address, flags, dict(variables)))
        return self.workers[-1]

    def refs(self):
        return git("for-each-ref", "--format=%(refname)", cwd=self.remote).split()


@pytest.fixture
def cluster(tmp_path, temporal, server, project):
    """With no worker yet. The project has a commit."""
    commit(project, {"README.md": "A project\n"})
    with Cluster(tmp_path, temporal.address, server) as made:
        yield made
