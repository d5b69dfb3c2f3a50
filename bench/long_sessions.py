"""Resuming a large session, and the cost of a late turn."""

import http.client
import math
import time
from collections.abc import Iterator
from functools import partial
from statistics import median

from bench.contenders import Contender, Home
from bench.headless import ShellTurns, first_request
from bench.report import Row, in_turn
from bench.sessions import write_session
from dexter.testing import ScriptedServer

SESSION_BYTES = 20 * 1024 * 1024
RESUME_ROUNDS = 5
LATE_TURN = 2000
SAMPLED_TURNS = 100
LATE_TURN_TARGET = 1.25
"""Equal would be 1. The rest allows for the load changing between the two samples."""


def measure(server: ScriptedServer, dexter: Contender, pi: Contender) -> Iterator[Row]:
    with dexter.home(server) as mine, pi.home(server) as peer:
        ours, theirs = in_turn(RESUME_ROUNDS, *(partial(_resume, server, h) for h in (mine, peer)))
        yield Row("Resume 20 MB, to the request", "ms", ours[0], theirs[0], "pi", 1.0)
        late = ShellTurns(server, mine, LATE_TURN + SAMPLED_TURNS // 2)
        early = ShellTurns(server, mine, SAMPLED_TURNS)
        allowed = median(early.gaps_ms) + _upload_ms(server, late.last_body)
        against = f"an early turn, plus a bare upload of {len(late.last_body) // 1000} kB"
        taken = median(late.gaps_ms[-SAMPLED_TURNS:])
        yield Row(f"Turn {LATE_TURN:,}", "ms", taken, allowed, against, LATE_TURN_TARGET)


def _resume(server: ScriptedServer, home: Home) -> tuple[float]:
    path = home.folder / "large.jsonl"
    write_session(path, home.project, SESSION_BYTES, math.inf)
    elapsed, sent = first_request(server, home, "--session", str(path))
    assert sent > SESSION_BYTES * 0.7, "the request must carry the whole session"
    return (elapsed,)


def _upload_ms(server: ScriptedServer, body: bytes) -> float:
    """What a plain client takes to deliver these bytes to the same server."""
    server.otherwise = "done"
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
    samples = []
    for _ in range(SAMPLED_TURNS):
        started = time.monotonic()
        connection.request("POST", "/v1/chat/completions", body)
        connection.getresponse().read()
        samples.append((server.requests.pop()._time - started) * 1000)
    connection.close()
    return median(samples)
