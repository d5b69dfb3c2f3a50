"""What the sandbox adds to the start, and to each command, in a git checkout."""

import json
import subprocess
from collections.abc import Iterator
from functools import partial
from statistics import median

from bench.contenders import Contender, Home
from bench.headless import ROUNDS, TOOL_TURNS, ShellTurns, first_request
from bench.report import Row, in_turn
from dexter.testing import ScriptedServer
from scripts import peers


def measure(server: ScriptedServer, dexter: Contender, pi: Contender) -> Iterator[Row]:
    peers.install("bwrap")
    with dexter.home(server) as confined, dexter.home(server) as free:
        for home in (confined, free):
            subprocess.run(["git", "init", "-q", home.project], env=home.environment, check=True)
            file = home.folder / dexter.agent_dir / "settings.json"
            chosen = {"sandbox": {"enabled": home is confined}, "checkpoints": False}
            file.write_text(json.dumps(chosen))
        for name, sampler in (("start to first request", first_request), ("`bash` turn", _turn)):
            ours, theirs = in_turn(ROUNDS, *(partial(sampler, server, h) for h in (confined, free)))
            yield Row(f"In the sandbox: {name}", "ms", ours[0], theirs[0], "unconfined", None)


def _turn(server: ScriptedServer, home: Home) -> tuple[float]:
    return (median(ShellTurns(server, home, TOOL_TURNS).gaps_ms),)
