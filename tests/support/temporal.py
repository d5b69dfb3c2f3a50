"""A real Temporal development server on a free port of loopback.

Import the fixture `temporal`. It gives each test a server of its own.
"""

import socket
import subprocess

import pytest

from tests.support.peers import program
from tests.support.waiting import wait_until


class TemporalServer:
    def __init__(self, folder, *flags, database=True):
        """Without a `database` it is quicker, and forgets everything when it is restarted."""
        folder.mkdir(parents=True, exist_ok=True)
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        self.address, self._folder, self._process = f"127.0.0.1:{self.port}", folder, None
        self._flags = ["--ip", "127.0.0.1", "--port", str(self.port), "--headless", *flags]
        if database:
            self._flags += ["--db-filename", str(folder / "temporal.db")]
            # Killing the process loses nothing that it has written, synced or not.
            self._flags += ["--sqlite-pragma", "journal_mode=wal"]
            self._flags += ["--sqlite-pragma", "synchronous=off"]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()

    def start(self):
        log = self._folder / "temporal.log"
        with log.open("w") as output:
            self._process = subprocess.Popen(
                [program("temporal"), "server", "start-dev", *self._flags],
                env={"HOME": str(self._folder)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            wait_until(lambda: self.address in self._banner(log) or self._process.poll())
            assert self._process.poll() is None, log.read_text()
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self._process.kill()
        self._process.wait()

    def restart(self):
        self.kill()
        self.start()

    def cli(self, *words):
        """Run the `temporal` command against it, as an operator would."""
        command = [program("temporal"), *words, "--address", self.address]
        env = {"HOME": str(self._folder)}
        return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout

    def _banner(self, log):
        lines = log.read_text().replace("localhost", "127.0.0.1").splitlines()
        return "".join(line for line in lines if "Server:" in line)


@pytest.fixture
def temporal(tmp_path):
    with TemporalServer(tmp_path / "temporal") as server:
        yield server
