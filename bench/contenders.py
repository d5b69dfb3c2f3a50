"""The two agents, installed as their users install them."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dexter.testing import ScriptedServer
from scripts import peers

ROOMY_WINDOW = 100_000_000
"""So that neither agent compacts."""
_RUN_SECONDS = 900


@dataclass(frozen=True)
class Contender:
    name: str
    program: Path
    agent_dir: str
    """Relative to the home folder."""

    @contextmanager
    def home(self, server: ScriptedServer) -> Iterator["Home"]:
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            home = Home(self, Path(folder).resolve())
            home.project.mkdir()
            server.install(home.folder / self.agent_dir, contextWindow=ROOMY_WINDOW)
            yield home


@dataclass
class Home:
    """A throw-away home with an empty project, and a clean environment."""

    contender: Contender
    folder: Path
    pid: int = 0
    """Of the latest run."""

    @property
    def project(self) -> Path:
        return self.folder / "project"

    @property
    def environment(self) -> dict[str, str]:
        path = f"{peers.BIN}{os.pathsep}{os.defpath}"
        return {"HOME": str(self.folder), "PATH": path, "LANG": "C.UTF-8", **peers.PI_OFFLINE}

    def run(self, *flags: str) -> None:
        """One headless run, with the same flags for both agents."""
        model = ["--provider", "scripted", "--model", "model"]
        with subprocess.Popen(
            [self.contender.program, *model, *flags, "-p", "Do the task."],
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as process:
            self.pid = process.pid
            try:
                answer, complaints = process.communicate(timeout=_RUN_SECONDS)
            finally:
                process.kill()
        if process.returncode or answer.strip() != b"done":
            sys.exit(f"{self.contender.name} failed: {complaints.decode()[-2000:]}")


def install_dexter(folder: Path) -> Contender:
    """From this checkout, with pip and every extra, into a new environment."""
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    pip = [str(folder / "bin" / "pip"), "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "-c", peers.ROOT / "requirements.lock", f"{peers.ROOT}[all]"], check=True)
    return Contender("Dexter", folder / "bin" / "dexter", ".dexter/agent")


def install_pi() -> Contender:
    peers.install("pi")
    return Contender("pi", peers.BIN / "pi", ".pi/agent")
