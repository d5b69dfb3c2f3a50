"""One ledger for several processes, of which any may die."""

import asyncio
import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest

import dexter
from dexter import InputError, LimitReached, Limits, Spend, Task
from dexter.ai.model import Model
from dexter.guard.ledger import Ledger
from dexter.testing import Raw
from scripts.peers import ROOT
from tests.support import command
from tests.support.billing import Biller
from tests.support.waiting import SECONDS, wait_until

MODEL = Model(id="m", provider="p", api="openai-completions", base_url="")


@pytest.fixture
def path(agent_dir):
    return agent_dir / "ledger" / "shared.jsonl"


@pytest.fixture
def new_ledger(path, project):
    with ExitStack() as stack:

        def open_ledger(max_tokens):
            ledger = Ledger.at(path, Limits(max_tokens=max_tokens), project)
            stack.callback(ledger.close)
            return ledger

        yield open_ledger


@pytest.fixture
def start_sharer(path):
    with ExitStack() as stack:

        def start(max_tokens):
            argv = [sys.executable, "-m", "tests.support.ledger_sharer", path, str(max_tokens)]
            env = {**os.environ, "PYTHONPATH": str(ROOT)}
            process = stack.enter_context(subprocess.Popen(argv, env=env, stdout=subprocess.PIPE))
            stack.callback(process.kill)
            return process

        yield start


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_e2_processes_that_share_a_ledger_stay_under_one_cap(
    server, agent_dir, settings, start_sharer
):
    def step(request):
        if len(server.requests) <= together.parties and not all_came.is_set():
            together.wait(SECONDS)
        return biller(request)

    server.install(agent_dir, maxTokens=2000)
    settings(retry={"baseDelayMs": 0, "maxRetries": 30})
    biller, all_came = Biller(3), threading.Event()
    together, server.otherwise = threading.Barrier(4, all_came.set), step
    sharers = [start_sharer(150_000) for _ in range(together.parties)]
    assert [sharer.communicate()[0] for sharer in sharers] == [b"limit\n"] * 4
    assert 120_000 < biller.tokens <= 150_000
    total = json.loads(command.dexter("usage", "--json").stdout)["total"]
    assert total["requests"] == biller.requests


async def test_a_reservation_is_on_disk_before_its_request_leaves(server, agent_dir, project):
    def look(request):
        seen.extend(records(*agent_dir.glob("ledger/*")))
        return "done"

    seen = []
    server.script(look)
    await dexter.run(Task("work"))
    opening, held, settled = records(*agent_dir.glob("ledger/*"))
    assert seen == [opening, held]
    assert opening == {"type": "ledger", "version": 1, "project": str(project)}
    assert (held["model"], held["purpose"], held["output"]) == ("scripted/model", "turn", 16_384)
    assert (held["inputRate"], held["outputRate"]) == pytest.approx((3.75e-6, 15e-6))
    assert settled["id"] == held["id"] and settled["spend"]["output"] == 1


async def test_a_killed_process_has_spent_its_whole_reservation(
    server, path, start_sharer, new_ledger
):
    server.script(Raw([], then="hang"))
    victim = start_sharer(20_000)
    wait_until(lambda: server.requests)
    assert command.dexter("usage").stdout == "Nothing was spent.\n"
    held = records(path)[1]
    taken, ledger = held["input"] + held["output"], new_ledger(20_000)
    waiting = asyncio.create_task(ledger.reserve(MODEL, "turn", 20_000 - taken, 1000))
    await asyncio.sleep(0)
    assert not waiting.done()
    victim.kill()
    with pytest.raises(LimitReached):
        await waiting
    assert (ledger.spend.tokens, ledger.spend.estimated) == (taken, 1)
    assert "~$" in command.dexter("usage").stdout


async def test_an_agent_waits_while_only_reservations_are_in_its_way(new_ledger):
    first, second = new_ledger(10_000), new_ledger(10_000)
    held = await first.reserve(MODEL, "turn", 6000, 1000)
    waiting = asyncio.create_task(second.reserve(MODEL, "turn", 6000, 1000))
    await asyncio.sleep(0)
    assert not waiting.done()
    first.settle(held, Spend(1, input=1500, output=10))
    assert (await waiting).output == 1000


async def test_a_settlement_that_a_crash_tore_frees_nothing(path, new_ledger):
    first = new_ledger(10_000)
    first.settle(await first.reserve(MODEL, "turn", 6000, 1000), Spend(1, input=5))
    gone = path.read_bytes().replace(b'"birth":"', b'"birth":"earlier ')
    path.write_bytes(gone[:-20] + b"\0" * 100)
    second = new_ledger(10_000)
    with pytest.raises(LimitReached):
        await second.reserve(MODEL, "turn", 6000, 1000)
    second.settle(await second.reserve(MODEL, "turn", 100, 1000), Spend(1, input=7))
    assert second.spend.tokens == 7007


async def test_a_ledger_of_a_later_version_is_refused_every_time(path, new_ledger):
    path.parent.mkdir()
    path.write_text('{"type":"ledger","version":2}\n')
    ledger = new_ledger(10_000)
    for _ in range(2):
        with pytest.raises(InputError, match="from a later Dexter"):
            await ledger.reserve(MODEL, "turn", 1, 1)


async def test_no_request_leaves_if_the_ledger_cannot_be_written(server, agent_dir):
    (agent_dir / "ledger").touch()
    result = await dexter.run(Task("work"))
    assert result.status == "failed" and "Cannot write" in result.error
    assert not server.requests


@pytest.mark.parametrize(("cap", "status"), [(130_000, "done"), (90_000, "limit")])
async def test_a_model_that_takes_no_output_limit_reserves_all_that_it_can_write(
    server, agent_dir, cap, status
):
    server.install(agent_dir, maxTokens=100_000, compat={"supportsMaxOutputTokens": False})
    server.otherwise = "done"
    result = await dexter.run(Task("go", limits=Limits(max_tokens=cap)))
    assert result.status == status
    if status == "done":
        (ledger,) = agent_dir.glob("ledger/*")
        assert command.json_lines(ledger.read_text())[1]["output"] == 100_000
    else:
        assert "100,000 of output, which this model's server cannot limit" in result.error
        assert not server.requests
