import pytest

from dexter.testing import Reply
from tests.support.wire import ANTHROPIC, blocks, chunk, chunks, run, text_block, usage_chunk

RATES = {"input": 1, "output": 10, "cacheRead": 0.1, "cacheWrite": 1.25}
TIERS = [
    {"inputTokensAbove": 50_000, "input": 4, "output": 40, "cacheRead": 0.4},
    {"inputTokensAbove": 10_000, "input": 2, "output": 20},
]


@pytest.mark.parametrize(
    ("prompt", "micro_dollars"),
    [
        (10_000, 9000 + 100 + 1000),
        (10_001, 9001 * 2 + 1000 * 2 + 2000),
        (60_000, 59_000 * 4 + 400 + 4000),
    ],
)
async def test_the_whole_prompt_chooses_the_tier(server, agent_dir, model, prompt, micro_dollars):
    server.install(agent_dir, cost=RATES | {"tiers": TIERS})
    server.script(Reply("hi", input_tokens=prompt, cached_tokens=1000, output_tokens=100))
    done = await run(model)
    assert done.result.usage.cost == pytest.approx(micro_dollars / 1e6)
    assert done.replies[0].usage.cost.total == done.result.usage.cost


async def test_an_hour_s_cache_write_costs_twice_the_input(server, agent_dir):
    server.install(agent_dir, cost=RATES)
    hour = {"ephemeral_1h_input_tokens": 600}
    usage = {"cache_creation_input_tokens": 1000, "cache_creation": hour}
    server.script(blocks(text_block("hi"), first_usage=usage))
    cost = (await run(ANTHROPIC)).replies[0].usage.cost
    assert cost.cache_write == pytest.approx((400 * 1.25 + 600 * 2) / 1e6)


@pytest.mark.parametrize(
    ("fields", "cost"),
    [
        ({"cost": 0.5}, 0.5),
        ({"cost": 0.5, "is_byok": True}, 0.0002),
        ({"cost": -1}, 0.0002),
        ({"cost": float("nan")}, 0.0002),
        ({"cost": float("inf")}, 0.0002),
    ],
)
async def test_a_router_s_own_bill_beats_the_list_if_it_is_sound(server, agent_dir, fields, cost):
    server.install(agent_dir, cost=RATES)
    server.script(chunks(chunk(content="hi"), usage_chunk(**fields)))
    assert (await run()).result.usage.cost == pytest.approx(cost)


async def test_an_unknown_price_is_not_zero(server, agent_dir, model):
    server.install(agent_dir)
    server.script("hi")
    done = await run(model)
    assert done.result.usage.cost is None and done.replies[0].usage.cost.unknown
