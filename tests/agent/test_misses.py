"""Cache misses, with their causes."""

import json
import random

import pytest

import dexter
from dexter import Options, Task
from dexter.agent.misses import _surcharge, lifetime_ms, recorded
from dexter.ai.messages import Usage
from dexter.ai.model import Model, Price
from dexter.cli import usage
from dexter.runtime.controls import Controls
from dexter.testing import Call, Failure, Raw
from tests.conftest import PRICE
from tests.support.caches import counted, misses, past
from tests.support.long_work import Worker, output_tool
from tests.support.swarms import by_prompt, parallel

WARM = counted(10_000, 8000)
COLD = counted(11_000)
OTHER = "scripted-anthropic/model"
LS = Call("ls")


async def talk(server, *replies, between=None, **options):
    """One prompt for each reply, with something done before the last."""
    server.script(*replies)
    async with dexter.open_session(Options(**options)) as session:
        for _ in replies[:-1]:
            await session.prompt("go")
        if between:
            await between(session)
        assert (await session.prompt("go")).status == "done"
        return session


@pytest.mark.parametrize(("cached", "found"), [(8976, []), (8975, [("unexplained", 1025)])])
async def test_a_miss_counts_above_1024_tokens(server, model, cached, found):
    await talk(server, WARM, counted(50_000, cached), model=model)
    assert misses() == found


async def test_a_server_that_never_reports_caching_has_no_misses(server):
    await talk(server, counted(10_000), COLD, COLD)
    assert misses() == []


async def test_estimated_usage_is_neither_a_miss_nor_the_measure_of_one(server):
    choice = {"index": 0, "delta": {"content": "long " * 2000}, "finish_reason": "stop"}
    silent = Raw([{"choices": [choice]}, b"data: [DONE]\n\n"])
    await talk(server, WARM, silent, silent, counted(20_000, 10_000))
    assert misses() == []


async def test_a_change_of_model_is_named_and_priced(server):
    await talk(server, WARM, COLD, between=lambda session: session.set_model(OTHER))
    (missed,) = past().misses
    assert (missed.model, missed.miss.cause, missed.miss.tokens) == (OTHER, "model", 10_000)
    assert missed.miss.cost == pytest.approx(10_000 * (3 - 0.3) / 1e6)


async def test_a_change_of_thinking_level_is_named(server, agent_dir):
    server.install(agent_dir, reasoning=True)
    await talk(server, WARM, COLD, between=lambda session: session.set_model(session.model, "high"))
    assert misses() == [("thinking", 10_000)] and past().misses[0].miss.cost is None


async def test_a_repair_is_named(server):
    server.script(counted(10_000, 8000, LS), Failure(400, "Invalid signature in thinking block"))
    await talk(server, COLD)
    assert misses() == [("repair", 10_000)]


@pytest.mark.parametrize("cause", ["idle", "reload"])
async def test_a_resumed_session_is_measured_against_its_last_request(server, cause):
    path = (await talk(server, WARM)).transcript
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    lines[-1]["message"]["timestamp"] -= 301_000
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    changed = {"system_prompt": "Another."} if cause == "reload" else {}
    await talk(server, COLD, session=path, **changed)
    assert misses() == [(cause, 10_000)]
    async with dexter.open_session(Options(session=path)) as session:
        assert [m.cause for m in recorded(Controls(session).log.entries.values())] == [cause]


async def test_a_branch_is_measured_against_its_own_last_request(server):
    async def back(session):
        controls = Controls(session)
        await controls.move(controls.log.view.sources[1].id)

    await talk(server, WARM, counted(90_000, 10_000), counted(60_000, 10_000), between=back)
    assert misses() == []


async def test_a_compaction_is_named_and_its_summary_is_no_miss(server, agent_dir):
    server.install(agent_dir, contextWindow=20_000)
    server.otherwise = worker = Worker(20_000)
    worker.work(4, gets=2000)
    async with dexter.open_session(Options(extensions=[output_tool])) as session:
        await session.prompt("go")
        server.script(WARM)
        await session.prompt("more")
        assert await session.compact()
        server.script(counted(5000, 1000))
        await session.prompt("more")
    assert misses()[-1:] == [("compaction", 4000)]


async def test_each_lane_has_a_cache_of_its_own(server, settings):
    settings(modelRouting={"supervisor": "scripted/model", "executer": OTHER})
    write = Call("write", {"path": "a", "content": ""})
    server.script(counted(10_000, 8000, write), counted(30_000, 2000))
    server.script(counted(40_000, 10_000, write), counted(50_000, 25_000))
    async with dexter.open_session(Options(model="dexter/auto")) as session:
        await session.prompt("one")
        await session.prompt("two")
    assert misses() == [("unexplained", 5000)]


async def test_a_subagent_has_its_own_misses_and_usage_shows_them(server):
    server.otherwise = by_prompt(
        top=[counted(50_000, 2000, parallel("child")), counted(51_000, 50_000)],
        child=[counted(10_000, 8000, LS), COLD],
    )
    assert (await dexter.run(Task("top"))).status == "done"
    assert [missed.account != "" for missed in past().misses] == [True]

    class Output(list):
        print = list.append

    said, cost = Output(), pytest.approx(0.027)
    for arguments in [], ["--json"], ["--json", "--since", "8000-01-01"]:
        usage.main(arguments, said)
    assert said[0].splitlines()[-1].split() == ["unexplained", "1", "10,000", "$0.0270"]
    row = {"requests": 1, "tokens": 10_000, "knownCost": cost, "cost": cost}
    assert [json.loads(text)["cacheMisses"] for text in said[1:]] == [{"unexplained": row}, {}]


def a_model(**fields):
    return Model(id="m", provider="p", api="", base_url="", **fields)


@pytest.mark.parametrize(
    ("listed", "write_price", "retention", "seconds"),
    [
        ({}, 1, "short", 300),
        ({}, 1, "long", 3600),
        ({}, 0, "long", 300),
        ({"short": 60}, 1, "long", 60),
        ({"short": 60, "long": 900}, 0, "long", 900),
    ],
)
def test_lifetimes(listed, write_price, retention, seconds):
    price = Price(input=1, output=1, cache_write=write_price)
    assert lifetime_ms(a_model(prompt_cache=listed, cost=price), retention) == seconds * 1000


def test_a_miss_costs_the_difference_between_what_was_paid_and_a_read():
    price = Price(input=3, output=15, cache_read=PRICE["cacheRead"], cache_write=3.75)
    draw = random.Random(1).randint
    for _ in range(200):
        fresh, written, hour = draw(1, 9999), draw(0, 9999), draw(0, 1)
        tokens = draw(1, fresh + written)
        used = Usage(fresh, 5, draw(0, 9999), written, written * hour)
        rewritten = min(tokens, written)
        paid = rewritten * (6 if hour else 3.75) + (tokens - rewritten) * 3
        extra = _surcharge(a_model(cost=price), used, tokens)
        assert extra == pytest.approx((paid - tokens * 0.3) / 1e6)
