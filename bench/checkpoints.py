"""What snapshots add to a prompt, in repositories of two sizes."""

import json
import random
import shutil
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from statistics import median

from bench.contenders import Contender, Home
from bench.report import Row, in_turn
from dexter.testing import Call, Request, ScriptedServer, Step

SIZES = (5_000, 50_000)
ROUNDS = 3
TURNS = 20
_FILES_IN_FOLDER = 20
_FILE_BYTES = 2_000


def measure(server: ScriptedServer, dexter: Contender, pi: Contender) -> Iterator[Row]:
    for size in SIZES:
        with dexter.home(server) as home, pi.home(server) as peer:
            lay_out(home, size)
            first, later, off, theirs = in_turn(
                ROUNDS,
                partial(_dexter_run, server, home, on=True, first=True),
                partial(_dexter_run, server, home, on=True),
                partial(_dexter_run, server, home, on=False),
                partial(_run, server, peer),
            )
        files, against = f"{size:,} files", "checkpoints off"
        yield Row(f"Turn with the first checkpoint, {files}", "ms", first[0], off[0], against, None)
        yield Row(f"Turn with a later checkpoint, {files}", "ms", later[0], off[0], against, None)
        yield Row(f"Last reply to exit, {files}", "ms", later[2], off[2], against, None)
        yield Row(f"Each further turn that writes, {files}", "ms", later[1], theirs[1], "pi", 0.75)


def lay_out(home: Home, size: int) -> None:
    rng = random.Random(size)
    for number in range(size):
        folder = number // _FILES_IN_FOLDER
        path = home.project / f"package{folder // 50}" / f"module{folder}" / f"file{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(rng.randbytes(_FILE_BYTES // 2).hex())
    (home.project / ".gitignore").write_text("*.log\n")
    (home.project / "build.log").touch()
    for words in (["init", "-q"], ["add", "-A"]):
        subprocess.run(["git", *words], cwd=home.project, env=home.environment, check=True)


def _dexter_run(
    server: ScriptedServer, home: Home, on: bool, first: bool = False
) -> tuple[float, float, float]:
    folder = home.folder / home.contender.agent_dir
    if first and (folder / "checkpoints").exists():
        shutil.rmtree(folder / "checkpoints")
    (folder / "settings.json").write_text(json.dumps({"checkpoints": on}))
    figures = _run(server, home)
    (session,) = (folder / "sessions").glob("*/*.jsonl")
    assert session.read_text().count('"snapshot":"') == 2 * on
    session.unlink()
    return figures


def _run(server: ScriptedServer, home: Home) -> tuple[float, float, float]:
    """Milliseconds for the first turn that writes, for each further one, and to exit."""
    gaps: list[float] = []
    answered = 0.0

    def step(request: Request) -> Step:
        nonlocal answered
        server.requests.clear()
        if answered:
            gaps.append((request._time - answered) * 1000)
        answered = time.monotonic()
        return "done" if len(gaps) == TURNS else Call("bash", {"command": f"echo {answered} >>out"})

    server.otherwise = step
    home.run()
    return gaps[0], median(gaps[1:]), (time.monotonic() - answered) * 1000
