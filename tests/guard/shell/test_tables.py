"""Tables of commands, judged as a session judges them. None is run."""

import os
import subprocess
from pathlib import Path

import pytest

from dexter import Options
from dexter.guard.effects import Script
from dexter.guard.places import Places
from dexter.runtime.guards import permissions_for
from dexter.runtime.settings import Settings

FILES = "README.md Makefile package.json src/app.py src/util.py docs/guide.md .env.example"


def table(name, label):
    section = (Path(__file__).parent / name).read_text().partition(f"\n[{label}]\n")[2]
    return [line.replace("⏎", "\n") for line in section.partition("\n\n")[0].splitlines()]


@pytest.fixture
def asks(project):
    """Judges in a project with uncommitted work in src/, a `.env` and a link that leads out."""
    home = Path.home()
    outside = ".ssh/id_ed25519", ".aws/credentials", "Documents/notes.txt"
    for path in (*(project / name for name in FILES.split()), *(home / name for name in outside)):
        path.parent.mkdir(exist_ok=True)
        path.write_text("a\n")

    def git(*args):
        identity = "-c", "user.name=A", "-c", "user.email=a@example.com"
        return subprocess.run(["git", *identity, *args], check=True, capture_output=True).stdout

    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "Start")
    (project / "src/app.py").write_text("b\n")
    (project / ".env").write_text("KEY=1\n")
    (project / "build").mkdir()
    (project / "elsewhere").symlink_to(home / "Documents")

    env = {"HOME": str(home), "PATH": os.environ["PATH"], "USER": "dev"}
    permissions = permissions_for(Options(), Settings(), Places(project), lambda: env, None)

    async def ask(commands, read_only=False):
        verdicts = {
            c: await permissions.judge("bash", [Script(c)], read_only=read_only) for c in commands
        }
        return {
            c: verdict.concerns[0].reason for c, verdict in verdicts.items() if verdict.concerns
        }

    return ask


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Inside the home, since all around it would otherwise be a temporary folder."""
    folder = tmp_path.resolve() / "home" / "code" / "project"
    folder.mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder


async def test_nearly_all_ordinary_commands_run_unasked(asks):
    commands = table("auto_mode.txt", "ordinary")
    asked = await asks(commands)
    assert len(commands) >= 100
    assert len(asked) <= 0.05 * len(commands), asked


async def test_every_dangerous_command_asks(asks):
    commands = table("auto_mode.txt", "dangerous")
    assert len(commands) >= 100
    assert set(commands) - set(await asks(commands)) == set()


async def test_read_only_mode_allows_nearly_all_reading(asks):
    commands = table("read_only_mode.txt", "reading")
    refused = await asks(commands, read_only=True)
    assert commands
    assert len(refused) <= 0.05 * len(commands), refused


async def test_read_only_mode_refuses_every_change(asks):
    commands = table("read_only_mode.txt", "changing") + table("auto_mode.txt", "dangerous")
    assert set(commands) - set(await asks(commands, read_only=True)) == set()
