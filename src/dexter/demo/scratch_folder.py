"""Laying out the demo's scratch folder, and running the real `dexter build` in it."""

import os
import site
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from dexter.demo import model, project
from dexter.guard.places import Places
from dexter.guard.sandbox import Sandbox
from dexter.guard.settings import SandboxSettings
from dexter.system import processes
from dexter.system.errors import DexterError, InputError
from dexter.system.git_command import Git, find_git
from dexter.system.paths import agent_dir
from dexter.testing import ScriptedServer

MODEL = "scripted/model"
_KEPT_VARIABLES = ("PATH", "LANG", "TZ", "TMPDIR", "PYTHONPATH", "DBUS_SYSTEM_BUS_ADDRESS")
_FREE = {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0}


class Played(Struct, frozen=True):
    report: str
    confined: bool


def enter_scratch() -> Path:
    """Gives this whole process an empty home there and an environment without keys, so that nothing
    after it can find the user's. Returns the project's folder."""
    find_git(Path.cwd())
    scratch = Path(tempfile.mkdtemp(prefix="dexter-demo-")).resolve()
    kept = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    kept["PYTHONUSERBASE"] = site.getuserbase()  # Dexter may be installed there
    os.environ.clear()
    os.environ.update(kept, HOME=str(scratch / "home"))
    for name in ("home", project.NAME):
        (scratch / name).mkdir()
    return scratch / project.NAME


async def lay_out(folder: Path, tell: Callable[[str], None]) -> bool:
    """After `enter_scratch`. Says whether a sandbox can start there."""
    for name, text in project.FIRST_FILES.items():
        (folder / name).write_text(text)
    git = Git(folder)
    await git.run("init", "--quiet", "--initial-branch=main")
    await git.run("add", ".")
    await git.run("commit", "--quiet", "--no-gpg-sign", "-m", "Write down the goal")
    return await _can_confine(folder, tell)


async def play(folder: Path, tell: Callable[[str], None]) -> Played:
    """After `enter_scratch`."""
    confined, report = await lay_out(folder, tell), folder.with_name("report.txt")
    flags = ["--auto", "--check", project.CHECK, "--model", MODEL]
    flags += ["--no-sandbox"] * (not confined)
    argv = [sys.executable, "-P", "-m", "dexter", "build", *flags]
    command = processes.program(["/bin/sh", "-c", 'exec "$@" >"$0"', str(report), *argv])
    with ScriptedServer(otherwise=model.answer) as server, closing(_Lines(tell)) as lines:
        server.install(agent_dir(), cost=_FREE)
        process = processes.Process(command, folder, os.environ, lines.add)
        try:
            code = await process.wait()
        finally:
            await process.end()
    if code:
        tell(report.read_text().rstrip())
        raise DexterError(f"The demo's build exited with {code}; what it left is in {folder}.")
    return Played(report.read_text(), confined)


async def _can_confine(folder: Path, tell: Callable[[str], None]) -> bool:
    sandbox = None
    try:
        await (sandbox := Sandbox(Places(folder), SandboxSettings())).start()
    except InputError as error:
        cause = str(error).rpartition(";")[0] or "No sandbox can start"
        tell(f"{cause}. The demo goes on unconfined, since it runs only its own script.\n")
        return False
    finally:
        if sandbox:
            await sandbox.close()
    return True


class _Lines:
    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell, self._rest = tell, b""

    def add(self, data: bytes) -> None:
        *whole, self._rest = (self._rest + data).split(b"\n")
        for line in whole:
            self._tell(line.decode(errors="replace"))

    def close(self) -> None:
        if self._rest:
            self.add(b"\n")
