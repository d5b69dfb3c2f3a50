"""Many tasks at once: `dexter fanout` beside as many pi processes, on two cores."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from bench.contenders import Contender, Home
from bench.memory import family, proportional_megabytes, resident_peak_megabytes
from bench.report import Row, in_turn
from dexter.system import pids
from dexter.testing import Raw, Request, ScriptedServer, Step

CORES = 2
ROUNDS = 7
LONG_ROUNDS = 3
FEW, MANY = 8, 64
SHORT_LIST, LONG_LIST = 100, 1000
LINEAR = 1.1
"""The time for a task in the long list, as a multiple of that in the short one."""
FLAT = 1.1
GONE_MS = 2000
_RUN_SECONDS = 600
_MODEL = ("--provider", "scripted", "--model", "model")

Processes = list[subprocess.Popen[bytes]]
Start = Callable[[int], Processes]
"""Starts that many tasks at once."""


def measure(server: ScriptedServer, dexter: Contender, pi: Contender) -> Iterator[Row]:
    if sys.platform != "linux":
        print("The swarm is measured only on Linux, which reports PSS.", file=sys.stderr)
        return
    with _pinned(), dexter.home(server) as mine, pi.home(server) as peer:
        sides = partial(_fanout, mine), partial(_pis, peer)
        eight = f"{FEW} pi processes"
        ours, theirs = in_turn(ROUNDS, *(partial(_wall_ms, server, s, FEW) for s in sides))
        yield Row(f"{FEW} tasks at once: time", "ms", ours[0], theirs[0], eight, 0.2)
        samplers = (*((start, FEW) for start in sides), (sides[0], MANY))
        ours, theirs, many = in_turn(ROUNDS, *(partial(_memory, server, *s) for s in samplers))
        yield Row(f"{FEW} tasks at once: total PSS", "MB", ours[0], theirs[0], eight, 0.3)
        yield Row(f"{MANY} tasks at once: total PSS", "MB", many[0], theirs[0], eight, 1.5)
        lists = (partial(_list, server, mine, size) for size in (LONG_LIST, SHORT_LIST))
        long, short = in_turn(LONG_ROUNDS, *lists)
        name, against = f"{LONG_LIST:,} tasks", f"{SHORT_LIST} tasks"
        yield Row(f"{name}: time for each", "ms", long[0], short[0], against, LINEAR)
        yield Row(f"{name}: the parent's peak memory", "MB", long[1], short[1], against, FLAT)
        (gone,) = in_turn(LONG_ROUNDS, partial(_gone_ms, server, sides[0]))
        yield Row(f"{MANY} tasks: gone after SIGKILL", "ms", gone[0], GONE_MS, "promised", 1.0)


@contextmanager
def _pinned() -> Iterator[None]:
    """Every process that we start inherits it."""
    if sys.platform == "linux":
        before = os.sched_getaffinity(0)
        os.sched_setaffinity(0, sorted(before)[:CORES])
        try:
            yield
        finally:
            os.sched_setaffinity(0, before)


def _start(home: Home, *arguments: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [home.contender.program, *arguments],
        cwd=home.project,
        env=home.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


def _fanout(home: Home, tasks: int, at_once: int | None = None) -> Processes:
    path = home.folder / "tasks.json"
    path.write_text(json.dumps([{"task": f"Do task {n}."} for n in range(tasks)]))
    return [_start(home, "fanout", *_MODEL, f"--concurrency={at_once or tasks}", str(path))]


def _pis(home: Home, tasks: int) -> Processes:
    return [_start(home, *_MODEL, "-p", f"Do task {n}.") for n in range(tasks)]


def _finish(processes: Processes, tasks: int) -> None:
    try:
        outputs = [process.communicate(timeout=_RUN_SECONDS) for process in processes]
    finally:
        for process in processes:
            process.kill()
    answers = sum(out.count(b"the answer") for out, _ in outputs)
    if answers != tasks or any(process.returncode for process in processes):
        sys.exit(f"{answers} of {tasks} tasks were done: {outputs[0][1].decode()[-2000:]}")


def _hold(server: ScriptedServer, tasks: int, meanwhile: Callable[[], None]) -> None:
    """The model answers nobody until that many requests are waiting."""
    all_waiting = threading.Barrier(tasks, meanwhile, _RUN_SECONDS)

    def step(request: Request) -> Step:
        all_waiting.wait()
        return "the answer"

    server.requests.clear()
    server.otherwise = step


def _wall_ms(server: ScriptedServer, start: Start, tasks: int) -> tuple[float]:
    """From before the first process starts until the last has ended."""
    _hold(server, tasks, lambda: None)
    started = time.monotonic()
    _finish(start(tasks), tasks)
    return ((time.monotonic() - started) * 1000,)


def _memory(server: ScriptedServer, start: Start, tasks: int) -> tuple[float]:
    """Of every process, while all the tasks wait on the model."""
    sums: list[float] = []

    def weigh() -> None:
        sums.append(proportional_megabytes(family(*(process.pid for process in processes))))

    _hold(server, tasks, weigh)
    _finish(processes := start(tasks), tasks)
    return (sums[0],)


def _list(server: ScriptedServer, home: Home, tasks: int) -> tuple[float, float]:
    """The time for each task, from the first request to the last, and the parent's peak memory."""
    arrivals: list[float] = []
    peaks: list[float] = []

    def step(request: Request) -> Step:
        server.requests.clear()
        arrivals.append(request._time)
        if len(arrivals) >= tasks:
            peaks.append(resident_peak_megabytes(processes[0].pid))
        return "the answer"

    server.otherwise = step
    _finish(processes := _fanout(home, tasks, FEW), tasks)
    return (max(arrivals) - min(arrivals)) * 1000 / (tasks - 1), peaks[0]


def _gone_ms(server: ScriptedServer, start: Start) -> tuple[float]:
    """From the parent's SIGKILL, while all wait on the model, until none of its tree is left."""
    server.requests.clear()
    server.otherwise = Raw([], then="hang")
    (parent,) = start(MANY)
    with parent:
        while len(server.requests) < MANY and parent.poll() is None:
            time.sleep(0.01)
        if len(left := list(family(parent.pid))) < MANY:
            sys.exit("The tasks did not all start.")
        killed = time.monotonic()
        parent.kill()
        while (left := list(filter(pids.birth, left))) and time.monotonic() < killed + _RUN_SECONDS:
            time.sleep(0.005)
        return ((time.monotonic() - killed) * 1000,)
