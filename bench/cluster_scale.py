"""What docs/cluster-scale.md works from: an agent's costs, the purse's rate, and the histories of
10,000 tasks. It needs Linux."""

import asyncio
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from temporalio import activity
from temporalio.api.enums.v1 import EventType
from temporalio.client import WorkflowHistory

from bench.cluster_rig import CAP, Rig
from bench.contenders import Contender
from bench.memory import family, proportional_megabytes, resident_peak_megabytes
from bench.report import Row
from dexter.guard.lease import Amount
from dexter.swarm.cluster import messages
from dexter.swarm.cluster.connection import connect
from dexter.swarm.cluster.handle import Run
from dexter.swarm.cluster.messages import Job, Outcome, Plan, Shipment
from dexter.swarm.cluster.worker.hosting import new_worker
from dexter.testing import Call, Request, ScriptedServer, Step
from scripts.temporal_server import TemporalServer

TASKS = int(os.environ.get("DEXTER_SCALE_TASKS", "10000"))
SHORT_LIST, WAITING, WATCHED_SECONDS = 200, 128, 20
TURNS, ASKERS, ASKS, FEW = 20, 64, 20, 8
# Temporal's documented defaults.
WARNING_EVENTS, WARNING_KB, PAYLOAD_KB, UPDATES, SIGNALS = 10_240, 10_240, 2048, 2000, 10_000
_UPDATE = EventType.EVENT_TYPE_WORKFLOW_EXECUTION_UPDATE_COMPLETED
_SIGNAL = EventType.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED


def measure(server: ScriptedServer, dexter: Contender, pi: Contender) -> Iterator[Row]:
    for part in (_short_tasks, _waiting_agents, _leases):
        with Rig.of(server, dexter) as rig:
            server.otherwise = _at_once(server)
            yield from part(rig)


def measure_histories(server: ScriptedServer, dexter: Contender, pi: Contender) -> Iterator[Row]:
    with Rig.of(server, dexter) as rig:
        yield from _histories(rig)


def _at_once(server: ScriptedServer) -> Step:
    def step(request: Request) -> Step:
        server.requests.clear()
        return "the answer"

    return step


def _short_tasks(rig: Rig) -> Iterator[Row]:
    before = _cpu_ms(rig)
    rig.run(SHORT_LIST, CAP, here=True)
    here = (_cpu_ms(rig)[0] - before[0]) / SHORT_LIST
    with rig.workers(4, 8):
        before = _cpu_ms(rig)
        rig.run(SHORT_LIST, CAP)
        whole, temporal = ((b - a) / SHORT_LIST for a, b in zip(before, _cpu_ms(rig), strict=True))
    yield Row("CPU for a task of one request", "ms", whole, here, "without a cluster", None)
    yield Row("Temporal's part of that", "ms", temporal, whole, "all", None)


def _waiting_agents(rig: Rig) -> Iterator[Row]:
    arrived, release = threading.Semaphore(0), threading.Event()

    def step(request: Request) -> Step:
        arrived.release()
        release.wait()
        return "the answer"

    rig.server.otherwise = step
    with rig.workers(1, WAITING) as (worker,):
        idle = proportional_megabytes(family(worker.pid))
        with rig.fanout(WAITING, CAP):
            for _ in range(WAITING):
                arrived.acquire()
            before = _cpu_ms(rig)
            time.sleep(WATCHED_SECONDS)
            spent = [(b - a) / WATCHED_SECONDS for a, b in zip(before, _cpu_ms(rig), strict=True)]
            busy = proportional_megabytes(family(worker.pid))
            release.set()
    yield Row(f"A worker with {WAITING} waiting agents: PSS", "MB", busy, idle, "idle", None)
    yield Row("Temporal's CPU in each second of that", "ms", spent[1], spent[0], "all", None)


def _leases(rig: Rig) -> Iterator[Row]:
    def step(request: Request) -> Step:
        turn = sum(message["role"] == "assistant" for message in request.json["messages"])
        return Call("bash", {"command": f"echo {turn}"}) if turn < TURNS - 1 else "the answer"

    rig.server.otherwise = step
    with rig.workers(1, 1):  # so that no two asks share an update
        rig.run(8, CAP)
    asks = sum(_kinds(history)[_UPDATE] for history in asyncio.run(_read(rig))[0]) / 8
    yield Row(f"Leases for a task of {TURNS} requests", "", asks, TURNS, "requests", None)
    few, many = (asyncio.run(_leases_a_second(rig.temporal, n)) for n in (FEW, ASKERS))
    against = f"on {FEW} workers"
    yield Row(f"Leases, to {ASKERS} workers", "a second", many, few, against, None)
    setting = "--dynamic-config-value", f"history.maxInFlightUpdates={2 * ASKERS}"
    with TemporalServer(rig.client.folder / "roomy", *setting) as roomy:
        raised = asyncio.run(_leases_a_second(roomy, ASKERS))
    yield Row("The same, with room for their updates", "a second", raised, few, against, None)


async def _leases_a_second(temporal: TemporalServer, workers: int) -> float:
    """The real workflows, with attempts that do nothing but ask for more. They share handles as
    they would on that many workers."""
    client, together, name = await connect(temporal.address), asyncio.Barrier(ASKERS), f"w{workers}"
    handles = [Run(client, name) for _ in range(workers)]
    times: list[float] = []

    async def ask(job: Job) -> None:
        await together.wait()
        for tokens in range(ASKS):
            times.append(time.monotonic())
            kept, more = Amount(tokens), Amount(tokens + 1)
            run = handles[job.number % workers]
            await run.lease(job, spent=kept, kept=kept, least=more, most=more)
        times.append(time.monotonic())

    async def attempt(job: Job) -> Outcome:
        asking = asyncio.create_task(ask(job))
        while not (await asyncio.wait([asking], timeout=messages.HEARTBEAT_SECONDS))[0]:
            activity.heartbeat()
        asking.result()
        return Outcome(job.number, "done")

    plan = Plan(Shipment(name, "", ""), ASKERS, ASKERS, Amount.cap(None, None))
    async with new_worker(client, attempt, ASKERS):
        async for _ in (await Run.start(client, plan)).follow():
            pass
    return ASKERS * ASKS / (max(times) - min(times))


def _histories(rig: Rig) -> Iterator[Row]:
    """The model answers nobody until every task is open, so that the purse carries them all."""
    all_open, answer, peak = threading.Event(), _at_once(rig.server), 0.0
    rig.server.otherwise = lambda request: answer if all_open.wait() else ""
    counting = "workflow", "count", "--query", f"WorkflowType='{messages.TASK_WORKFLOW}'"
    with rig.workers(4, 8), rig.fanout(TASKS, CAP, f"--concurrency={TASKS}") as client:
        started = time.monotonic()
        while client.poll() is None and int(rig.temporal.cli(*counting).split()[-1]) < TASKS:
            time.sleep(2)
        opened = time.monotonic()
        all_open.set()
        while client.poll() is None:
            with suppress(ValueError):  # it has just ended
                peak = resident_peak_megabytes(client.pid)
            time.sleep(1)
    times = f"open in {opened - started:,.0f} s and done in {time.monotonic() - opened:,.0f} s more"
    histories, longest_task = asyncio.run(_read(rig))
    sizes = [[event.ByteSize() / 1024 for event in history.events] for history in histories]
    kinds = list(map(_kinds, histories))
    if sum(kind[_SIGNAL] for kind in kinds) < TASKS:
        sys.exit("Temporal has not listed all the histories.")
    print(f"| {TASKS:,} tasks: {times}, {len(histories)} histories, client {peak:.0f} MB |")
    for name, unit, figure, limit, against in (
        ("The run's longest history", "events", max(map(len, sizes)), WARNING_EVENTS, "warning"),
        ("Its largest history", "KB", max(map(sum, sizes)), WARNING_KB, "warning"),
        ("Its largest event", "KB", max(map(max, sizes)), PAYLOAD_KB, "limit"),
        ("Most updates in one history", "", max(k[_UPDATE] for k in kinds), UPDATES, "limit"),
        ("Most signals in one history", "", max(k[_SIGNAL] for k in kinds), SIGNALS, "limit"),
        ("A task's longest history", "events", longest_task, WARNING_EVENTS, "warning"),
    ):
        yield Row(name, unit, figure, limit, f"Temporal's {against}", 1.0)


async def _read(rig: Rig) -> tuple[list[WorkflowHistory], int]:
    """Every history of the only run, and the length of its tasks' longest."""
    client = await connect(rig.temporal.address)
    listed = [workflow async for workflow in client.list_workflows()]
    runs = [workflow for workflow in listed if workflow.workflow_type == messages.RUN_WORKFLOW]
    handles = [client.get_workflow_handle(run.id, run_id=run.run_id) for run in runs]
    tasks = (task.history_length for task in listed if task.workflow_type == messages.TASK_WORKFLOW)
    return [await handle.fetch_history() for handle in handles], max(tasks)


def _kinds(history: WorkflowHistory) -> Counter[int]:
    return Counter(event.event_type for event in history.events)


def _cpu_ms(rig: Rig) -> tuple[float, float]:
    """So far: of the whole machine, and of Temporal's server."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    own = Path(f"/proc/{rig.temporal.process.pid}/stat").read_text().rpartition(")")[2].split()
    tick = 1000 / os.sysconf("SC_CLK_TCK")
    return (user + nice + system) * tick, (int(own[11]) + int(own[12])) * tick
