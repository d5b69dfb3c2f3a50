"""What the harness adds to each stage of `dexter build`, with the sandbox on."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial

from bench.checkpoints import lay_out
from bench.contenders import Contender, Home
from bench.report import Row, in_turn
from dexter.testing import Call, Reply, Request, ScriptedServer, Step
from scripts import peers

SIZES = (20, 5_000)
ROUNDS = 3
FEATURES = ("alpha", "beta", "gamma")
ALLOWED_MS = 300


def measure(server: ScriptedServer, dexter: Contender, pi: Contender) -> Iterator[Row]:
    peers.install("bwrap")
    for size in SIZES:
        with dexter.home(server) as home:
            lay_out(home, size)
            (home.project / "GOAL.md").write_text("Make three files.\n")
            _git(home, "add", "-A")
            _git(home, "-c", "user.name=A", "-c", "user.email=a@localhost", "commit", "-m", "Start")
            _git(home, "tag", "start")
            ((each,),) = in_turn(ROUNDS, partial(_build, server, home))
        yield Row(f"A stage of a build, {size:,} files", "ms", each, ALLOWED_MS, "allowed", 1)


def _build(server: ScriptedServer, home: Home) -> tuple[float]:
    """A whole build by a model that answers at once, in milliseconds for each checkpoint."""
    _git(home, "checkout", "--detach", "start")
    server.otherwise = _model
    argv = [str(home.contender.program), "build", "--new", "--auto", "--check", "true"]
    argv += ["--model", "scripted/model"]
    began = time.monotonic()
    done = subprocess.run(argv, cwd=home.project, env=home.environment, capture_output=True)
    took = time.monotonic() - began
    if done.returncode:
        sys.exit(f"The build failed: {done.stderr.decode()[-2000:]}")
    server.requests.clear()
    return (took * 1000 / len(re.findall(r"\[checkpoint:", _git(home, "log"))),)


def _model(request: Request) -> Step:
    """It writes what the stage owes, and then ends it."""
    messages = request.json["messages"]
    prompt = next(message["content"] for message in messages if message["role"] == "user")
    text = prompt if isinstance(prompt, str) else prompt[0]["text"]
    header = [line.split(": ") for line in text.partition("\n\n")[0].split("\n")]
    stage, name = header[0][1], dict(header).get("Feature", "").partition("-")[2]
    files = {path: "## Phase 1: all\n" for key, path in header if key == "Write"}
    calls = [Call("write", {"path": path, "content": content}) for path, content in files.items()]
    if stage == "tasks":
        calls.append(Call("write", {"path": f"tests/{name}.sh", "content": f"test -f {name}"}))
    elif stage == "implement":
        calls.append(Call("bash", {"command": f"touch {name}"}))
    if calls and all(message["role"] != "assistant" for message in messages):
        return Reply(calls=calls)
    feature = {"title": "A file", "stories": ["I want it"], "criteria": ["It exists"]}
    submitted: dict[str, dict[str, object]] = {
        "clarify": {},
        "manifest_extraction": {"features": [{"id": id, **feature} for id in FEATURES]},
        "tasks": {"acceptance": {"files": [f"tests/{name}.sh"], "command": f"sh tests/{name}.sh"}},
        "verify": {"failures": []},
    }
    return Call("submit", submitted[stage]) if stage in submitted else "Done."


def _git(home: Home, *words: str) -> str:
    return subprocess.run(
        ["git", *words], cwd=home.project, env=home.environment, capture_output=True, check=True
    ).stdout.decode()
