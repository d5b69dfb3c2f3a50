"""`dexter timeline` on a long history."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial

from bench.contenders import Contender, Home
from bench.report import Row, in_turn
from dexter.testing import ScriptedServer

COMMITS = 5_000
BUILDS = 50
KEPT_BUILDS = 10
"""The others' branches are merged and removed."""
ROUNDS = 7
ALLOWED_MS = 1_000
_STAGES = ("gap_analysis", "specify", "plan", "tasks", "implement", "verify", "learnings")


def measure(server: ScriptedServer, dexter: Contender, pi: Contender) -> Iterator[Row]:
    with dexter.home(server) as home:
        write_history(home)
        (text,), (data,) = in_turn(ROUNDS, partial(_draw, home), partial(_draw, home, "--json"))
    for form, took in (("text", text), ("JSON", data)):
        yield Row(
            f"Timeline of {COMMITS:,} commits, as {form}", "ms", took, ALLOWED_MS, "allowed", 1
        )


def write_history(home: Home) -> str:
    """Gives its first commit."""
    _run(home, "git", "init", "--quiet", "--initial-branch=main")
    _run(home, "git", "fast-import", "--quiet", given="".join(_history()))
    merged = (f"dex/{build}" for build in range(BUILDS - KEPT_BUILDS))
    _run(home, "git", "branch", "-D", *merged)
    return _run(home, "git", "rev-list", "--max-parents=0", "main").decode().strip()


def _draw(home: Home, *flags: str) -> tuple[float]:
    began = time.monotonic()
    output = _run(home, str(home.contender.program), "timeline", *flags)
    took = time.monotonic() - began
    if (drawn := len(json.loads(output)["nodes"] if flags else output.splitlines())) != COMMITS:
        sys.exit(f"The timeline has {drawn} of the {COMMITS} commits.")
    return (took * 1000,)


def _history() -> Iterator[str]:
    """For `git fast-import`. Each build forks from the main line's newest commit."""
    main, each = 0, COMMITS // BUILDS
    for mark in range(1, COMMITS + 1):
        build, step = divmod(mark - 1, each)
        if step:
            branch, parents = f"dex/{build}", f"from :{mark - 1}\n"
            message = _record(build, step)
        else:
            branch, parents, message = "main", f"from :{main}\n" * bool(main), "Go on"
            parents += f"merge :{mark - 1}\n" * (0 < build <= BUILDS - KEPT_BUILDS)
            main = mark
        yield f"commit refs/heads/{branch}\nmark :{mark}\n"
        yield f"committer A <a@localhost> {1_700_000_000 + mark} +0000\n"
        yield f"data {len(message)}\n{message}\n{parents}"


def _record(build: int, step: int) -> str:
    cycle, stage = step // len(_STAGES) + 1, _STAGES[step % len(_STAGES)]
    event = {"type": "completed", "stage": stage, "cycle": cycle, "feature": f"feature-{cycle}"}
    record = {"version": 1, "loop": "build", "run": f"2026-01-01-{build:06x}", "event": event}
    return (
        f"dex: {stage} completed [cycle:{cycle}] [feature:feature-{cycle}]\n\n"
        f"[checkpoint:{stage}:{cycle}]\n\nDexter-Record: {json.dumps(record)}\n"
    )


def _run(home: Home, *argv: str, given: str = "") -> bytes:
    return subprocess.run(
        argv,
        cwd=home.project,
        env=home.environment,
        input=given.encode(),
        capture_output=True,
        check=True,
    ).stdout
