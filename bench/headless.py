"""Start-up, request size, memory and the cost of a turn, in print mode."""

import subprocess
import time
from collections.abc import Iterator
from functools import partial
from statistics import median

from bench.contenders import Contender, Home
from bench.memory import tree_megabytes
from bench.report import Row, in_turn
from dexter.testing import Call, Request, ScriptedServer, Step

ROUNDS = 9
TOOL_TURNS = 30
VERSION_ROUNDS = 41


class ShellTurns:
    """A model that asks for `echo` a number of times, and times the harness between its replies."""

    def __init__(self, server: ScriptedServer, home: Home, turns: int) -> None:
        self.gaps_ms: list[float] = []
        self.megabytes = 0.0
        self.last_body = b""
        self._server, self._home, self._turns = server, home, turns
        self._answered = 0.0
        server.otherwise = self._step
        home.run()

    def _step(self, request: Request) -> Step:
        self._server.requests.clear()
        self.last_body = request.body
        if self._answered:
            result = request.json["messages"][-1]
            assert result["content"].split()[0] == f"turn-{len(self.gaps_ms)}", result
            self.gaps_ms.append((request._time - self._answered) * 1000)
        if len(self.gaps_ms) == self._turns:
            self.megabytes = tree_megabytes(self._home.pid)
            return "done"
        self._answered = time.monotonic()
        return Call("bash", {"command": f"echo turn-{len(self.gaps_ms)}"})


def first_request(server: ScriptedServer, home: Home, *flags: str) -> tuple[float, float]:
    """Milliseconds from the start of the process until the request has arrived, and its bytes."""
    server.requests.clear()
    server.otherwise = "done"
    started = time.monotonic()
    home.run(*flags)
    (request,) = server.requests
    return (request._time - started) * 1000, len(request.body)


def measure(server: ScriptedServer, dexter: Contender, pi: Contender) -> Iterator[Row]:
    with dexter.home(server) as mine, pi.home(server) as peer:
        ours, theirs = in_turn(ROUNDS, *(partial(first_request, server, h) for h in (mine, peer)))
        yield Row("Start to first request", "ms", ours[0], theirs[0], "pi", 0.4)
        yield Row("First request", "B", ours[1], theirs[1], "pi", 1.0)
        ours, theirs = in_turn(ROUNDS, *(partial(_tool_turns, server, h) for h in (mine, peer)))
        yield Row(f"Memory after {TOOL_TURNS} tool turns", "MB", ours[0], theirs[0], "pi", 0.45)
        yield Row("Harness time per `bash` turn", "ms", ours[1], theirs[1], "pi", 0.75)
        version = partial(_run_ms, mine, str(dexter.program), "--version")
        bare = partial(_run_ms, mine, str(dexter.program.with_name("python")), "-c", "pass")
        ours, theirs = in_turn(VERSION_ROUNDS, version, bare)
        yield Row("`--version`", "ms", ours[0], theirs[0], "bare Python", 2.0)


def _tool_turns(server: ScriptedServer, home: Home) -> tuple[float, float]:
    run = ShellTurns(server, home, TOOL_TURNS)
    return run.megabytes, median(run.gaps_ms)


def _run_ms(home: Home, *command: str) -> tuple[float]:
    started = time.monotonic()
    subprocess.run(command, env=home.environment, stdout=subprocess.DEVNULL, check=True)
    return ((time.monotonic() - started) * 1000,)
