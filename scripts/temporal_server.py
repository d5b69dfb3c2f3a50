"""A real Temporal development server on a free port of loopback, for tests and benchmarks."""

import socket
import subprocess
import time
from pathlib import Path
from typing import Self

from scripts import peers

_PROGRAM = peers.BIN / "temporal"
_START_SECONDS = 60


class TemporalServer:
    process: subprocess.Popen[bytes]

    def __init__(self, folder: Path, *flags: str, database: bool = True) -> None:
        """Without a `database` it is quicker, and forgets everything when it is restarted."""
        folder.mkdir(parents=True, exist_ok=True)
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        self.address, self._env = f"127.0.0.1:{self.port}", {"HOME": str(folder)}
        self._log = folder / "temporal.log"
        self._flags = ["--ip", "127.0.0.1", "--port", str(self.port), "--headless", *flags]
        if database:
            self._flags += ["--db-filename", str(folder / "temporal.db")]
            # Killing the process loses nothing that it has written, synced or not.
            self._flags += ["--sqlite-pragma", "journal_mode=wal"]
            self._flags += ["--sqlite-pragma", "synchronous=off"]

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()

    def start(self) -> None:
        with self._log.open("w") as output:
            self.process = subprocess.Popen(
                [_PROGRAM, "server", "start-dev", *self._flags],
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + _START_SECONDS
        while not self._has_started():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Temporal did not start: {self._log.read_text()}")
            time.sleep(0.01)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def restart(self) -> None:
        self.kill()
        self.start()

    def cli(self, *words: str) -> str:
        """Run the `temporal` command against it, as an operator would."""
        command = [str(_PROGRAM), *words, "--address", self.address]
        return subprocess.check_output(command, env=self._env, text=True)

    def _has_started(self) -> bool:
        lines = self._log.read_text().replace("localhost", "127.0.0.1").splitlines()
        return any("Server:" in line and self.address in line for line in lines)
