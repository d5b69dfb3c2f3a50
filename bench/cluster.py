"""Four workers beside one, and how soon a dead worker's task moves."""

import time
from collections.abc import Iterator

from bench.cluster_rig import CAP, Rig
from bench.contenders import Contender
from bench.report import Row
from dexter.testing import Raw, Request, ScriptedServer, Step

MODEL_SECONDS = 1
WORKERS, SPEED_UP = 4, 3.2
TASKS = 120
DEFAULT_SLOTS = 8
MOVED_MS = 20_000
BACKLOG = 40


def measure(server: ScriptedServer, dexter: Contender, pi: Contender) -> Iterator[Row]:
    with Rig.of(server, dexter) as rig:
        for slots, target in ((1, 1 / SPEED_UP), (DEFAULT_SLOTS, None)):
            many, one = (_ms_a_task(rig, workers, slots) for workers in (WORKERS, 1))
            name = f"{WORKERS} workers, --concurrency {slots}: time for each task"
            yield Row(name, "ms", many, one, "1 worker", target)
        yield Row("A killed worker's task: moved", "ms", _moved_ms(rig), MOVED_MS, "promised", 1.0)


def _slowly(request: Request) -> Step:
    time.sleep(MODEL_SECONDS)
    return "the answer"


def _ms_a_task(rig: Rig, workers: int, slots: int) -> float:
    """The whole command, from its start to its report, on the same list for both sides."""
    rig.server.otherwise = _slowly
    with rig.workers(workers, slots):
        started = time.monotonic()
        rig.run(TASKS, CAP)
        return (time.monotonic() - started) * 1000 / TASKS


def _moved_ms(rig: Rig) -> float:
    """From SIGKILL until the model hears of that task again, while other tasks are queued."""
    server = rig.server
    server.requests.clear()
    server.script(Raw([], then="hang"))
    server.otherwise = _slowly
    with rig.workers(1, 1) as (doomed,), rig.fanout(BACKLOG, CAP) as client:
        while not server.requests and client.poll() is None:
            time.sleep(0.01)
        with rig.workers(1, 1):
            doomed.kill()
            killed = time.monotonic()
            client.wait()
    first, *others = server.requests
    again = next(r for r in others if r.json["messages"][-1] == first.json["messages"][-1])
    return (again._time - killed) * 1000
