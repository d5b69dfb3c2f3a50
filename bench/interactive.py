"""The terminal UI: its start, its idle state, a long reply, and keys during one."""

import math
import sys
import time
from collections.abc import Iterator
from functools import partial
from statistics import quantiles

from bench.contenders import Contender, Home
from bench.memory import tree_megabytes
from bench.report import Row, in_turn
from bench.sessions import write_session
from bench.window import Window
from dexter.testing import Reply, ScriptedServer

START_ROUNDS = 9
STREAM_ROUNDS = 3
REPLY_LINES = 2000
SESSION_MESSAGES = 1000
SETTLE_SECONDS = 1.5
IDLE_SECONDS = 5
FRAME_MS = 1000 / 60
KEY_GAP_SECONDS = 0.04
_END = "THEEND"


def measure(server: ScriptedServer, dexter: Contender, pi: Contender) -> Iterator[Row]:
    if sys.platform != "linux":
        sys.exit("The terminal UI's benchmark reads CPU times from /proc, so it needs Linux.")
    with dexter.home(server) as mine, pi.home(server) as peer:
        homes = mine, peer
        ours, theirs = in_turn(START_ROUNDS, *(partial(_start, home) for home in homes))
        yield Row("Start to a usable prompt", "ms", ours[0], theirs[0], "pi", 0.5)
        ours, theirs = in_turn(STREAM_ROUNDS, *(partial(_idle, server, home) for home in homes))
        yield Row("Idle memory", "MB", ours[0], theirs[0], "pi", 0.5)
        yield Row(f"CPU in {IDLE_SECONDS} idle seconds", "ms", ours[1], theirs[1], "pi", 0)
        ours, theirs = in_turn(STREAM_ROUNDS, *(partial(_stream, server, home) for home in homes))
        yield Row(f"CPU for a {REPLY_LINES:,}-line reply", "ms", ours[0], theirs[0], "pi", 1.0)
        for messages in (0, SESSION_MESSAGES):
            own, other = (_echo(server, home, messages) for home in homes)
            after = f", after {messages:,} messages" * bool(messages)
            against = f"a frame at 60 Hz (pi took {other:.1f} ms)"
            yield Row(f"Key echo while streaming{after}", "ms", own, FRAME_MS, against, 1.0)


def _start(home: Home) -> tuple[float]:
    with Window(home) as window:
        return (window.until_usable(),)


def _idle(server: ScriptedServer, home: Home) -> tuple[float, float]:
    """After a first reply, so that all that drawing needs has been loaded."""
    with Window(home) as window:
        _ask(server, window, Reply(_markdown(40)))
        window.read_until(_END.encode())
        window.read_for(SETTLE_SECONDS)
        before = window.cpu_ms()
        window.read_for(IDLE_SECONDS)
        return tree_megabytes(window.pid), window.cpu_ms() - before


def _stream(server: ScriptedServer, home: Home) -> tuple[float]:
    with Window(home) as window:
        before = _ask(server, window, _long_reply())
        window.read_until(_END.encode())
        window.read_for(SETTLE_SECONDS)
        return (window.cpu_ms() - before,)


def _echo(server: ScriptedServer, home: Home, messages: int) -> float:
    """The 95th percentile of the milliseconds from a key to its character."""
    path = home.folder / "long.jsonl"
    write_session(path, home.project, math.inf, messages)
    waits = []
    with Window(home, *["--session", str(path)] * bool(messages)) as window:
        _ask(server, window, _long_reply())
        window.read_until(b"Section")
        while _END.encode() not in window.output:
            seen, pressed = len(window.output), time.monotonic()
            window.type("^")
            window.read_until(b"^", seen)
            waits.append((time.monotonic() - pressed) * 1000)
            window.type("\x7f")
            window.read_for(KEY_GAP_SECONDS + waits[-1] / 1000)
    return quantiles(waits, n=20)[-1]


def _ask(server: ScriptedServer, window: Window, reply: Reply) -> float:
    """Send a prompt, and return the CPU time used before it."""
    server.requests.clear()
    server.otherwise = reply
    window.until_usable()
    window.read_for(SETTLE_SECONDS)
    before = window.cpu_ms()
    window.type("Explain.")
    window.read_until(b"Explain.")
    window.type("\r")
    return before


def _long_reply() -> Reply:
    return Reply(_markdown(REPLY_LINES), piece_chars=16, pause_seconds=0.002)


def _markdown(lines: int) -> str:
    """Headings, prose, lists, code and tables, in sections of 20 lines."""
    sections = (
        f"## Section {n}\n\n"
        f"The **parser** reads `input_{n}` once, and keeps a *small* buffer.\n\n"
        f"- It checks step {n}.\n- It reports [errors](https://example.com/{n}).\n\n"
        f'```python\ndef step_{n}(items):\n    """Add them up."""\n    total = 0\n'
        f"    for item in items:\n        total += item * {n}\n    return total\n```\n\n"
        f"| Case | Result |\n|---|---|\n| `{n}` | passes |\n\n"
        for n in range(lines // 20)
    )
    return f"{''.join(sections)}{_END}\n"
