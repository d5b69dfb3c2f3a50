"""The workflows on a real server, with stand-ins for agents."""

import asyncio
import subprocess
import sys
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import pytest
from temporalio import activity

from dexter.guard.lease import Amount
from dexter.swarm.cluster import handle, messages
from dexter.swarm.cluster.connection import Gone, connect
from dexter.swarm.cluster.handle import Run
from dexter.swarm.cluster.messages import MAX_ATTEMPTS, Outcome, Parcel, Standing
from dexter.swarm.cluster.worker.hosting import new_worker
from dexter.swarm.cluster.workflows import run as run_workflow
from tests.support.stand_ins import ended, histories, lease, linger, outcomes, start
from tests.support.temporal import temporal, temporal_server  # noqa: F401
from tests.support.waiting import until

long = pytest.mark.long
ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with temporal_server(tmp_path_factory.mktemp("temporal"), database=False) as server:
        yield server


@pytest.fixture
async def client(shared):
    return await connect(shared.address)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(messages, "HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(run_workflow, "HISTORY_EVENTS", 40)


async def done(job):
    return ended(job)


async def spend_ten(job):
    if not (await lease(job, 30)).lease:
        return ended(job, "limit", exhausted=True)
    return ended(job, tokens=10)


class Lingering(list):
    """Attempts that last until they are cancelled, and then report five tokens."""

    async def __call__(self, job):
        if job.leased:
            await lease(job, 20)
        self.append(job)
        await linger(activity="thinking")
        return ended(job, "aborted", 5, handed_back=activity.is_worker_shutdown())


@contextmanager
def hanging_worker(address):
    command = [sys.executable, "-m", "tests.support.stand_ins", address]
    with subprocess.Popen(command, cwd=ROOT) as process:
        try:
            yield process
        finally:
            process.kill()


async def has_begun(run, number):
    while not ((pulse := await run.progress(number)) and pulse.activity):
        await asyncio.sleep(0.05)


async def continued(client, run):
    """Fill its history with signals that change nothing."""
    before = len(await histories(client, run.name))
    while len(await histories(client, run.name)) == before:
        await client.get_workflow_handle(run.name).signal(messages.TETHER, 0)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("count", "concurrency"), [(6, 3), (80, 60)])
async def test_each_task_has_one_outcome_across_histories(client, shared, count, concurrency):
    other = await connect(shared.address)
    async with new_worker(client, spend_ten, 20), new_worker(other, spend_ten, 20):
        run = await start(client, count, concurrency, tokens=10 * count + 20)
        heard = await outcomes(run)
    assert [(o.status, o.parcel.inline) for o in heard] == [
        ("done", b"from %d" % number) for number in range(count)
    ]
    assert (await run.standing()).charged.tokens == 10 * count
    assert len(await histories(client, run.name)) > 1
    assert await outcomes(Run(client, run.name), known={0, 1}) == heard[2:]


async def test_once_the_cap_is_reached_no_more_tasks_start(client):
    async with new_worker(client, spend_ten, 1):
        run = await start(client, 50, 2, tokens=45)
        heard = await outcomes(run)
    assert [o.status for o in heard if o.attempts].count("done") == 2
    assert sum(o.attempts for o in heard) <= 4 and len(heard) <= 5
    standing = await run.standing()
    assert (standing.halt, standing.charged.tokens) == ("cap", 20)


@pytest.mark.parametrize(
    "how", ["handle", pytest.param("operator", marks=long), pytest.param("time", marks=long)]
)
async def test_a_stop_reaches_tasks_of_earlier_histories_and_they_report(client, shared, how):
    async with new_worker(client, began := Lingering(), 2):
        run = await start(client, 9, 3, tokens=100, seconds=8 if how == "time" else None)
        await until(lambda: len(began) == 2)
        await continued(client, run)
        if how == "handle":
            await run.stop()
        elif how == "operator":
            await asyncio.to_thread(shared.cli, "workflow", "cancel", "-w", run.name)
        heard = await outcomes(run)
    assert [o.status for o in heard] == ["aborted"] * 3 and len(began) == 2
    assert {o.number for o in heard if o.parcel} == {job.number for job in began}
    assert sum(o.attempts for o in heard) == 2
    standing = await run.standing()
    assert (standing.halt, standing.charged.tokens) == ("time" if how == "time" else "stopped", 10)


@long
@pytest.mark.parametrize("how", ["stopped", "time", "untethered"])
async def test_a_run_that_stops_while_no_worker_is_there_starts_nothing_more(
    client, how, monkeypatch
):
    monkeypatch.setattr(messages, "TETHER_SECONDS", 3)
    monkeypatch.setattr(run_workflow, "GRACE_SECONDS", 1)
    async with new_worker(client, first := Lingering(), 1):
        seconds = 3 if how == "time" else None
        run = await start(client, 4, seconds=seconds, tethered=how == "untethered")
        await until(lambda: first)
    await (run.stop() if how == "stopped" else asyncio.sleep(3))
    async with new_worker(client, second := Lingering(), 4):
        assert [o.status for o in await outcomes(run)] == ["aborted"] * 4
    assert not second and (await run.standing()).halt == how


@long
async def test_a_result_that_arrives_with_the_cancellation_is_kept(client):
    began, cancelled = [], []

    async def attempt(job):
        began.append(job)
        await linger(lambda: cancelled)
        return ended(job, tokens=3)

    worker = new_worker(client, attempt, 1, grace=timedelta(minutes=1))
    async with worker:
        run = await start(client, 1)
        await until(lambda: began)
        leaving = asyncio.create_task(worker.shutdown())
        while await run.attended():
            pass
        await client.get_workflow_handle(f"{run.name}/0").cancel()
        cancelled.append(True)
        await leaving
    async with new_worker(client, done, 1):
        [outcome] = await outcomes(run)
    assert (outcome.status, outcome.charged.tokens) == ("done", 3)


@long
async def test_a_run_that_is_stopped_before_any_worker_came_opens_nothing(client):
    run = await start(client, 3)
    await run.stop()
    async with new_worker(client, done, 1):
        assert await outcomes(run) == []


async def test_a_worker_that_leaves_hands_its_task_back_with_its_exact_spend(client):
    async with new_worker(client, began := Lingering(), 1):
        run = await start(client, 1, tokens=100)
        await until(lambda: began)
        await has_begun(run, 0)
    async with new_worker(client, spend_ten, 1):
        [outcome] = await outcomes(run)
    assert (outcome.status, outcome.attempts, outcome.charged.tokens) == ("done", 2, 15)
    assert not outcome.lost and (await run.standing()).charged.tokens == 15


@long
@pytest.mark.parametrize("workers", [1, 30])
async def test_more_askers_than_temporal_takes_updates_all_get_their_own_lease(client, workers):
    together, handles, leases = asyncio.Barrier(30), [], {}

    async def attempt(job):
        gathered = asyncio.create_task(together.wait())
        await linger(until=gathered.done)
        nothing, asked = Amount(), Amount(job.number + 1)
        asking = handles[job.number % workers].lease(
            job, spent=nothing, kept=nothing, least=asked, most=asked
        )
        await linger(until=(grant := asyncio.create_task(asking)).done)
        leases[job.number] = grant.result().lease.tokens
        return ended(job)

    run = await start(client, 30, tokens=1000)
    handles += [handle.Run(client, run.name) for _ in range(workers)]
    async with new_worker(client, attempt, 30):
        await outcomes(run)
    assert leases == {number: number + 1 for number in range(30)}
    events = [event for history in await histories(client, run.name) for event in history.events]
    updates = sum(
        e.HasField("workflow_execution_update_completed_event_attributes") for e in events
    )
    assert (updates < 30) == (workers == 1)


@long
async def test_a_task_that_moves_goes_ahead_of_the_queue(client):
    order = []

    async def attempt(job):
        order.append(job.attempt)
        await asyncio.sleep(0.2)
        return ended(job, handed_back=len(order) == 3)

    async with new_worker(client, attempt, 1):
        await outcomes(await start(client, 30))
    assert order.index(2) < 15, order


@long
@pytest.mark.parametrize(("tokens", "lost"), [(500, 100), (None, 7)])
async def test_a_dead_workers_task_moves_and_its_lease_is_charged(client, shared, tokens, lost):
    run = await start(client, 1, tokens=tokens)
    with hanging_worker(shared.address):
        await has_begun(run, 0)
    async with new_worker(client, done, 1):
        [outcome] = await outcomes(run)
    assert (outcome.status, outcome.attempts, outcome.lost.tokens) == ("done", 2, lost)
    assert (await run.standing()).charged.tokens == (lost if tokens else 0)


@long
async def test_an_attempt_that_was_given_up_gets_no_lease_and_no_say(client, monkeypatch):
    monkeypatch.setattr(messages, "SILENCE_SECONDS", 1)
    replaced, late = asyncio.Event(), []

    async def attempt(job):
        if job.attempt == 1:
            await lease(job, 40)
            await replaced.wait()
            late.append(await lease(job, 50))
            return ended(job, "failed", 1)
        replaced.set()
        await linger(lambda: late)
        return ended(job, tokens=2)

    async with new_worker(client, attempt, 2):
        [outcome] = await outcomes(await start(client, 1, tokens=100))
    assert late[0].revoked
    assert (outcome.status, outcome.charged.tokens, outcome.lost.tokens) == ("done", 2, 40)


@long
async def test_a_task_that_always_breaks_its_worker_is_given_up(client, capfd):
    async def attempt(job):
        await lease(job, 10)
        raise OSError("the disk is full" + "!" * 9999)

    async with new_worker(client, attempt, 1):
        [outcome] = await outcomes(await start(client, 1, tokens=1000))
    assert (outcome.status, outcome.lost.tokens) == ("failed", 10 * MAX_ATTEMPTS)
    assert "the disk is full" in outcome.error and len(outcome.error) <= messages.MAX_ERROR_CHARS
    assert capfd.readouterr() == ("", "")


@long
@pytest.mark.parametrize("inherited", [False, True])
async def test_a_terminated_task_fails_and_its_lease_is_charged(client, inherited, monkeypatch):
    monkeypatch.setattr(run_workflow, "AUDIT_SECONDS", 2)
    async with new_worker(client, began := Lingering(), 1):
        run = await start(client, 1, tokens=100)
        await until(lambda: began)
        if inherited:
            await continued(client, run)
        await client.get_workflow_handle(f"{run.name}/0").terminate()
        [outcome] = await outcomes(run)
    assert (outcome.status, outcome.lost.tokens) == ("failed", 20)
    assert (await run.standing()).charged.tokens == 20


@long
async def test_a_terminated_run_still_says_what_it_may_have_spent(client):
    async with new_worker(client, began := Lingering(), 2):
        run = await start(client, 5, 2, tokens=100)
        await until(lambda: len(began) == 2)
        await client.get_workflow_handle(run.name).terminate()
        heard = await outcomes(run)
        assert [(o.status, o.lost.tokens) for o in heard] == [("failed", 20)] * 2
        assert "terminated" in run.mishap and (await run.standing()).charged.tokens == 40
        nothing = dict.fromkeys(["spent", "kept", "least", "most"], Amount())
        assert (await run.lease(began[0], **nothing)).revoked
        while await run.progress(0) or await run.progress(1):
            await asyncio.sleep(0.05)


@long
async def test_a_tethered_run_is_funded_as_it_asks_and_gives_back_the_rest(client, monkeypatch):
    monkeypatch.setattr(messages, "TETHER_SECONDS", 1.5)
    monkeypatch.setattr(run_workflow, "GRACE_SECONDS", 1)
    async with new_worker(client, began := Lingering(), 1):
        run = await start(client, 1, tokens=0, tethered=True)
        tether = asyncio.create_task(run.tether())
        async for news in run.follow():
            if isinstance(news, Standing) and news.needed:
                break
        assert news.needed.tokens == 20 and not began
        await run.fund(Amount(70), final=False)
        await until(lambda: began)
        assert (await run.reclaim()).tokens == 20
        while ((await run.standing()).until or 0) < news.until + 4:
            assert not (await run.standing()).halt
            await asyncio.sleep(0.1)
        tether.cancel()
        assert [o.status for o in await outcomes(run)] == ["aborted"]
    assert (await run.standing()).halt == "untethered"


@long
async def test_waiting_for_a_lease_and_large_parcels_add_nothing_to_the_runs_history(client):
    refusals, large = [], Parcel(b"x" * messages.MAX_INLINE_BYTES)

    async def attempt(job):
        run, much = Run(client, job.shipment.run), Amount(60)
        asked = {"spent": Amount(), "kept": Amount(), "least": much, "most": much}
        while not (await run.lease(job, **asked)).lease:
            refusals.append(job)
        await linger(lambda: len(refusals) > 100)
        return Outcome(job.number, "done", parcel=large)

    async with new_worker(client, attempt, 2):
        run = await start(client, 2, tokens=100)
        assert [o.parcel for o in await outcomes(run)] == [large] * 2
    events = [event for one in await histories(client, run.name) for event in one.events]
    assert len(events) < 100 and sum(e.ByteSize() for e in events) < messages.MAX_INLINE_BYTES


@long
async def test_whether_a_worker_is_there_is_true_to_the_moment(client, monkeypatch):
    monkeypatch.setattr(handle, "PRESENCE_SECONDS", 3)
    run = await start(client, 2)
    assert await run.attended() is False
    async with new_worker(client, began := Lingering(), 1):
        await until(lambda: began)
        assert await run.attended() is True
    assert await run.attended() is False
    async with new_worker(client, done, 1):
        await outcomes(run)


@long
async def test_following_outlasts_the_server(temporal, capfd):  # noqa: F811
    client, began = await connect(temporal.address), []

    async def attempt(job):
        began.append(job)
        return await spend_ten(job)

    async with new_worker(client, attempt, 4):
        run = await start(client, 40, 6, tokens=10_000)
        following = asyncio.create_task(outcomes(run))
        await until(lambda: len(began) > 12)
        temporal.kill()
        assert await run.attended() is None
        await asyncio.to_thread(temporal.start)
        heard = await following
    assert [(o.number, o.status) for o in heard] == [(number, "done") for number in range(40)]
    assert sum((o.charged + o.lost).tokens for o in heard) == (await run.standing()).charged.tokens
    assert capfd.readouterr() == ("", "")


@long
async def test_a_server_that_forgets_a_run_is_an_error_and_no_endless_wait(tmp_path):
    with temporal_server(tmp_path, database=False) as server:
        run = await start(await connect(server.address), 1)
        following = asyncio.create_task(outcomes(run))
        await run.standing()
        await asyncio.to_thread(server.restart)
        for call in (following, run.standing()):
            with pytest.raises(Gone, match="no longer has the run"):
                await call
