"""A Temporal server, a git remote, a client and workers, all on this machine."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from bench.contenders import Contender, Home
from dexter.testing import ScriptedServer
from scripts import peers
from scripts.temporal_server import TemporalServer

CAP = "--max-tokens=100000m"
"""Never reached. With it, every task has to lease its share."""
_MODEL = ("--provider", "scripted", "--model", "model")

Process = subprocess.Popen[str]


@dataclass
class Rig:
    server: ScriptedServer
    client: Home
    temporal: TemporalServer

    @classmethod
    @contextmanager
    def of(cls, server: ScriptedServer, dexter: Contender) -> Iterator["Rig"]:
        peers.install("temporal")
        with dexter.home(server) as home, TemporalServer(home.folder / "temporal") as temporal:
            (home.project / "README.md").write_text("A project\n")
            author = ("-c", "user.name=bench", "-c", "user.email=bench@example.invalid")
            steps = ["init"], ["add", "."], ["commit", "-m", "Begin"], ["init", "--bare", "../via"]
            for step in steps:
                command = ["git", *author, *step]
                subprocess.check_output(
                    command, cwd=home.project, env=home.environment, stderr=subprocess.STDOUT
                )
            yield cls(server, home, temporal)

    @contextmanager
    def workers(self, count: int, concurrency: int) -> Iterator[list[Process]]:
        """Each has a home of its own. They are ready."""
        words = ("--cluster", self.temporal.address, f"--concurrency={concurrency}", "--no-sandbox")
        with ExitStack() as stack:
            yield [stack.enter_context(self._worker(words)) for _ in range(count)]

    @contextmanager
    def _worker(self, words: tuple[str, ...]) -> Iterator[Process]:
        with self.client.contender.home(self.server) as home:
            said = home.folder / "worker.log"
            with said.open("w") as log, _started(home, "worker", *words, stderr=log) as worker:
                try:
                    while "Ready" not in said.read_text():
                        if _has_ended(worker):
                            sys.exit(f"A worker failed: {said.read_text()[-2000:]}")
                    yield worker
                finally:
                    worker.terminate()

    @contextmanager
    def fanout(self, tasks: int, *flags: str, here: bool = False) -> Iterator[Process]:
        """The block runs beside it. Then it is waited for, and all its tasks must be done."""
        home = self.client
        listed, report = home.folder / "tasks.json", home.folder / "report.json"
        listed.write_text(json.dumps([{"task": f"Do task {n}."} for n in range(tasks)]))
        away = () if here else ("--cluster", self.temporal.address, "--via", "../via")
        words = ("fanout", "--json", *_MODEL, *away, *flags, str(listed))
        with (
            report.open("w") as out,
            _started(home, *words, stdout=out, stderr=subprocess.PIPE) as client,
        ):
            try:
                yield client
                said = client.communicate()[1]
            finally:
                client.kill()
        if client.returncode or len(json.loads(report.read_text())["tasks"]) != tasks:
            sys.exit(f"The fanout failed: {said[-2000:]}")

    def run(self, tasks: int, *flags: str, here: bool = False) -> None:
        with self.fanout(tasks, *flags, here=here):
            pass


def _started(home: Home, *words: str, **streams: Any) -> Process:
    return subprocess.Popen(
        [home.contender.program, *words],
        cwd=home.project,
        env=home.environment,
        stdin=subprocess.DEVNULL,
        text=True,
        **streams,
    )


def _has_ended(process: Process) -> bool:
    try:
        process.wait(0.05)
    except subprocess.TimeoutExpired:
        return False
    return True
