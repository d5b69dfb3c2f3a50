"""The cache warmer. Its clock stands still, so that no entry expires on a busy machine."""

import asyncio
import itertools
import threading
from contextlib import asynccontextmanager

import pytest

import dexter
from dexter import Limits, Options, Task
from dexter.agent import warming
from dexter.testing import Call, Failure, Raw
from tests.conftest import PRICE
from tests.support.caches import counted, past
from tests.support.waiting import SECONDS, until

BIG = 400_000
WAIT = Call("wait")
HIT = counted(BIG, BIG)
ANTHROPIC = "scripted-anthropic/model"


@pytest.fixture(autouse=True)
def install(server, agent_dir, settings, monkeypatch):
    def install(lifetime=0.01, **fields):
        fields = {"cost": PRICE, "contextWindow": 1_000_000, **fields}
        server.install(agent_dir, promptCache={"short": lifetime}, **fields)

    install()
    settings(cacheWarming="idle")
    monkeypatch.setattr(warming, "epoch_ms", lambda: 0)
    return install


def warmer_of(session):
    return session._conversation.gate.warmer


async def ended(session):
    """Until the warmer has given up."""
    if (warmer := warmer_of(session)) and warmer._task:
        await asyncio.wait([warmer._task])


@asynccontextmanager
async def waiting(wait=ended, **options):
    """A session whose tool `wait` returns when that function does."""

    def extension(api):
        async def run(args, context):
            await wait(session)
            return "waited"

        api.register_tool(dexter.Tool("wait", "Waits.", {"type": "object"}, run))

    async with dexter.open_session(Options(extensions=[extension], **options)) as session:
        yield session


def limits(server):
    return [request.json["max_tokens"] for request in server.requests]


def refreshes():
    return past().groups["purpose"].get("warm", dexter.Spend())


async def work(server, first=None, refresh=HIT, **options):
    """One long call. Returns how many refreshes were sent meanwhile."""
    turns = iter([first or counted(BIG, 2000, WAIT), "done"])
    server.otherwise = lambda request: next(turns) if is_turn(request, server) else refresh
    async with waiting(**options) as session:
        assert (await session.prompt("go")).status == "done"
        assert len(session.messages) == 4
    return len(server.requests) - 2


def is_turn(request, server):
    first = server.requests[0]
    return request is first or request.json["messages"] != first.json["messages"]


async def test_a_long_call_is_bridged_until_warming_has_cost_what_it_can_save(server, model):
    count = await work(server, model=model)
    first, *repeats, _ = (request.json for request in server.requests)
    assert repeats == [{**first, "max_tokens": 16}] * count
    saving = BIG * (3.75 - 0.3) / 1e6
    spent = refreshes()
    assert spent.requests == count and spent.cost <= saving < spent.cost + spent.cost / count


async def test_a_thinking_budget_is_left_as_it_was(server, install):
    install(reasoning=True)
    assert await work(server, model=ANTHROPIC, thinking="low")
    first, repeat = (request.json for request in server.requests[:2])
    assert first["thinking"]["budget_tokens"] == 2048
    assert repeat == {**first, "max_tokens": 2048 + 1024}


@pytest.mark.parametrize(("prompt", "warmed"), [(15_900, False), (16_000, True)])
async def test_it_must_save_five_cents(server, prompt, warmed):
    count = await work(server, counted(prompt, 2000, WAIT), counted(prompt, prompt))
    assert bool(count) == warmed


@pytest.mark.parametrize(
    "why", ["off", "no retention", "no cache", "no price", "no limit", "suspended", "compaction"]
)
async def test_nothing_is_sent_where_it_would_not_help(server, settings, install, monkeypatch, why):
    match why:
        case "off":
            settings(cacheWarming="off")
        case "no retention":
            settings(cacheRetention="none")
        case "no price":
            install(cost=None)
        case "no limit":
            install(compat={"supportsMaxOutputTokens": False})
        case "suspended":
            monkeypatch.setattr(warming, "epoch_ms", itertools.count(step=10).__next__)
        case "compaction":
            settings(compaction={"enabled": False})
            install(contextWindow=BIG + 5000)
    assert await work(server, counted(BIG, 2000 * (why != "no cache"), WAIT)) == 0


@pytest.mark.parametrize("explicit", [False, True])
async def test_only_a_known_lifetime_is_warmed_for(server, agent_dir, monkeypatch, explicit):
    server.install(
        agent_dir,
        cost=PRICE,
        contextWindow=1_000_000,
        compat={"supportsExplicitPromptCacheMode": explicit},
    )
    monkeypatch.setattr(warming, "lifetime_ms", lambda *_: 10)
    assert bool(await work(server)) == explicit


@pytest.mark.parametrize("refresh", [Failure(500), Failure(402), counted(BIG, 10)])
async def test_a_refresh_that_fails_or_finds_nothing_is_the_last(server, refresh):
    assert await work(server, refresh=refresh) == 1


@pytest.mark.parametrize(
    ("caps", "count"),
    [(Limits(max_cost=4.6), 2), (Limits(max_cost=3), 0), (Limits(max_tokens=10**9), 0)],
)
async def test_it_leaves_a_cap_room_for_the_next_turn(server, caps, count):
    assert await work(server, limits=caps) == count
    assert limits(server)[-1] == 16_384


async def test_a_real_request_ends_a_refresh_under_way(server):
    async def refreshing(session):
        await until(lambda: len(server.requests) == 2)

    assert await work(server, refresh=Raw([], then="hang"), wait=refreshing) == 1
    await until(lambda: server.requests[1]._abandoned)
    assert (refreshes().estimated, refreshes().cache_read) == (1, BIG)


@pytest.mark.parametrize(
    ("setting", "prompt", "count"), [("idle", BIG, 6), ("idle", 200_000, 0), ("streaming", BIG, 0)]
)
async def test_an_idle_session_is_warmed_less(server, settings, install, setting, prompt, count):
    settings(cacheWarming=setting)
    install(lifetime=0.05)
    server.otherwise = counted(prompt, prompt)
    async with dexter.open_session() as session:
        result = await session.prompt("go")
        saved, heard = result.transcript.read_bytes(), []
        session.subscribe(heard.append)
        await ended(session)
        assert (len(server.requests), session.usage.requests) == (count + 1, count + 1)
    assert (result.transcript.read_bytes(), heard) == (saved, [])


async def test_a_change_of_model_ends_it(server):
    changed = threading.Event()

    async def change(session):
        await session.set_model(ANTHROPIC)
        changed.set()
        await ended(session)

    assert await work(server, refresh=lambda _: changed.wait(SECONDS) and HIT, wait=change) <= 1


async def test_a_finished_run_does_not_wait_for_it(server, install):
    install(lifetime=3600)
    server.script(HIT)
    before = asyncio.all_tasks()
    assert (await dexter.run(Task("go"))).status == "done"
    assert asyncio.all_tasks() == before
