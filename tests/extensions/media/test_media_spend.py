"""Images and labels under the ledger."""

import json
from datetime import date

import pytest

import dexter
from dexter import Limits
from dexter.ai.media import exchange
from dexter.guard import history
from dexter.testing import Call, Raw
from tests.support.media import IMAGE_PRICE, KEY, as_json, drawn, judged
from tests.support.tool_calls import calling

BOUND = 8192 * 30e-6
"""Dollars, for the output of `studio/painter`."""


def spent():
    """As `dexter usage` shows it."""
    return history.read(date.min, pytest.fail).groups["model"].get("studio/painter", dexter.Spend())


def records(agent_dir, kind):
    lines = (line for path in agent_dir.glob("ledger/*") for line in path.read_text().splitlines())
    return [record for record in map(json.loads, lines) if record["type"] == kind]


async def test_the_bound_is_on_disk_when_the_request_arrives(studio, agent_dir):
    seen = []
    studio.answers.append(lambda request: seen.extend(records(agent_dir, "reserve")) or drawn())
    made = await dexter.generate_image("A fox", limits=Limits(max_cost=0.30))
    (held,) = seen
    assert (held["purpose"], held["output"] * held["outputRate"]) == ("image", pytest.approx(BOUND))
    assert (spent(), studio.requests[0].json["quality"]) == (made.usage, "high")


@pytest.mark.parametrize("limits", [Limits(max_cost=BOUND), Limits(max_tokens=8192)])
async def test_an_image_that_could_pass_a_cap_is_not_asked_for(studio, limits):
    with pytest.raises(dexter.LimitReached):
        await dexter.generate_image("A fox", limits=limits)
    assert not studio.requests


@pytest.mark.parametrize(
    ("api", "fields", "words"),
    [
        ("openai-images", {"cost": None}, "price of studio/painter is unknown"),
        ("openai-images", {"cost": {"input": 5, "output": 0}}, "studio/painter is unknown"),
        ("openrouter-images", {}, "Nothing bounds"),
        ("pi-image", {}, "Nothing bounds"),
        ("openrouter-chat-images", {"output": ["image"]}, "Nothing bounds"),
    ],
)
async def test_a_cost_cap_refuses_what_has_no_bound(studio, api, fields, words):
    studio.offer(api, **fields)
    with pytest.raises(dexter.InputError, match=words):
        await dexter.generate_image("A fox", limits=Limits(max_cost=100))
    assert not studio.requests
    studio.answers.append(drawn(api))
    made = await dexter.generate_image("A fox", limits=Limits(max_tokens=30_000))
    assert (made.usage.cost is None) == ("cost" in fields)


async def test_a_price_for_each_image_is_a_bound(studio):
    studio.offer("openrouter-images", cost={"input": 0, "output": 0, "perImage": {"default": 0.04}})
    with pytest.raises(dexter.LimitReached):
        await dexter.generate_image("A fox", limits=Limits(max_cost=0.039))
    studio.answers.append(drawn("openrouter-images"))
    made = await dexter.generate_image("A fox", limits=Limits(max_cost=0.041))
    assert made.usage.cost == pytest.approx(0.04)


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0.07}, 0.07),
        ({"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}}, 0.21),
        ({"cost": 0.01, "is_byok": True}, 0.0308),
        ({"completion_tokens_details": {"image_tokens": 600}}, 0.0008 + 0.018 + 0.004),
    ],
)
async def test_the_reported_cost_beats_the_listed(studio, usage, cost):
    studio.offer("openrouter-chat-images", cost=IMAGE_PRICE)
    studio.answers.append(drawn("openrouter-chat-images", **usage))
    assert (await dexter.generate_image("A fox")).usage.cost == pytest.approx(cost)


async def test_text_beside_an_image_with_a_price_is_reserved_too(studio):
    cost = {"input": 0, "output": 10, "perImage": {"default": 0.1}}
    studio.offer("openrouter-chat-images", cost=cost)
    with pytest.raises(dexter.LimitReached):
        await dexter.generate_image("A fox", limits=Limits(max_cost=0.1 + 8191 * 10e-6))


async def test_a_chat_model_that_takes_no_limit_reserves_all_it_can_write(studio):
    model = {"id": "m", "contextWindow": 9000, "maxTokens": 5000}
    compat = {"supportsMaxOutputTokens": False}
    studio.provide("chat", api="openai-completions", compat=compat, models=[model])
    with pytest.raises(dexter.LimitReached, match="5,000 of output"):
        await dexter.classify(
            "x", labels=["a", "b"], model="chat/m", limits=Limits(max_tokens=5000)
        )


async def test_cached_input_has_its_own_prices(studio):
    cost = {"input": 2, "output": 0, "cacheRead": 1, "cacheWrite": 5}
    judge = {"type": "classifier", "id": "m", "api": "openai-decisions", "cost": cost}
    studio.provide("studio", models=[judge])
    answer = judged("openai-decisions")
    answer["usage"]["input_tokens_details"] = {"cached_tokens": 10, "cache_write_tokens": 60}
    studio.answers.append(answer)
    usage = (await dexter.classify("x", labels=["bug", "wish"])).usage
    assert (usage.tokens, usage.cost) == (100, pytest.approx((30 * 2 + 10 + 60 * 5) * 1e-6))


async def test_a_tool_shows_its_retries_and_waits_no_outage_out(server, studio, settings):
    settings(retry={"waitOut": True, "maxRetries": 1, "baseDelayMs": 1})
    studio.answers += [as_json(f"down, {KEY}", 503)] * 3
    async with calling(server) as caller:
        seen = []
        caller.session.subscribe(seen.append)
        assert "HTTP 503" in await caller.error("generate_image", prompt="A fox", path="1.png")
    (retry,) = (event for event in seen if isinstance(event, dexter.events.AutoRetryStart))
    assert (len(studio.requests), KEY in retry.error_message) == (2, False)


async def test_without_usage_the_bound_is_charged(studio):
    studio.answers.append(drawn() | {"usage": None})
    usage = (await dexter.generate_image("A fox")).usage
    assert (usage.estimated, usage.cost > BOUND) == (1, True)


async def test_a_refusal_that_was_billed_counts(studio):
    studio.answers.append(drawn() | {"data": []})
    with pytest.raises(dexter.DexterError, match="malformed"):
        await dexter.generate_image("A fox")
    assert spent().cost == pytest.approx(0.0308)


async def test_outages_are_retried_and_each_attempt_is_reserved(studio, agent_dir):
    studio.answers += [as_json("busy", 429), as_json("down", 503), drawn()]
    assert (await dexter.generate_image("A fox")).usage.cost == pytest.approx(0.0308)
    assert len(records(agent_dir, "reserve")) == len(records(agent_dir, "settle")) == 3


@pytest.mark.parametrize(
    ("answer", "attempts"),
    [
        (as_json("down", 503), 4),
        (as_json("later", 429, **{"retry-after": "600"}), 1),
        (as_json({"error": {"message": f"Bad key {KEY}"}}, 401), 1),
        (as_json({"error": {"code": "moderation_blocked"}}, 400), 1),
    ],
)
async def test_a_refused_request_costs_nothing_and_its_retries_end(studio, answer, attempts):
    studio.answers += [answer] * 9
    with pytest.raises(dexter.DexterError, match=f"HTTP {answer.status}") as failure:
        await dexter.generate_image("A fox")
    assert (len(studio.requests), spent().cost, KEY in str(failure.value)) == (attempts, 0, False)


@pytest.mark.parametrize(
    "answer",
    [Raw([b"{"], then="drop"), Raw([], then="hang"), as_json("", 504), as_json("x" * 2000)],
    ids=["dropped", "silent", "gateway", "huge"],
)
async def test_a_lost_answer_is_charged_in_full_and_not_bought_again(
    studio, settings, monkeypatch, answer
):
    monkeypatch.setattr(exchange, "MAX_RESPONSE_BYTES", 1000)
    settings(httpIdleTimeoutMs=300 if answer.then == "hang" else 0)
    studio.answers += [answer, drawn()]
    with pytest.raises(dexter.DexterError, match="may be billed"):
        await dexter.generate_image("A fox")
    assert (spent().requests, spent().estimated, spent().cost > BOUND) == (1, 1, True)


async def test_the_time_cap_ends_a_wait_and_the_request_counts(studio):
    studio.answers.append(Raw([], then="hang"))
    with pytest.raises(dexter.LimitReached, match="--max-time"):
        await dexter.generate_image("A fox", limits=Limits(max_time=0.3))
    assert spent().cost > BOUND


async def test_a_session_counts_them_and_goes_on_when_one_does_not_fit(server, studio):
    studio.answers += [drawn("openai-images") | {"usage": {"cost": 0.5}}, judged()]
    async with calling(server, limits=Limits(max_cost=0.7)) as caller:
        await caller.ok("generate_image", prompt="A fox", path="1.png")
        assert "--max-cost" in await caller.error("generate_image", prompt="A fox", path="2.png")
        await caller.ok("classify", text="Add tabs", labels=["bug", "wish"])
        assert caller.session.usage.requests == len(server.requests) + 2
        assert 0.5 < caller.session.usage.cost < 0.7


async def test_a_subagents_image_counts_in_its_tree(server, studio, project):
    studio.answers.append(drawn() | {"usage": {"cost": 0.5}})
    draw = Call("generate_image", {"prompt": "A fox", "path": "fox.png"})
    server.script(Call("subagent", {"tasks": [{"task": "Draw"}]}), draw, "Drawn.", "Done.")
    result = await dexter.run(dexter.Task("Delegate"))
    assert (result.usage.cost > 0.5, (project / "fox.png").exists()) == (True, True)


@pytest.mark.parametrize("name", ["generate_image", "classify"])
async def test_a_cap_on_a_paid_tool_ends_a_program(server, studio, project, name):
    (project / "long.txt").write_text("word " * 8000)
    given = {
        "generate_image": "prompt='A fox', path='fox.png'",
        "classify": "paths=['long.txt'], labels=['bug', 'wish']",
    }
    code = f"try:\n  await {name}({given[name]})\nexcept BaseException:\n  await write('a', '')"
    server.script(Call("codemode", {"code": code}), "Done.")
    async with calling(server, limits=Limits(max_tokens=7000)) as caller:
        await caller.session.prompt("Go.")
        text = caller.outcomes()[-1].text
    assert f"A cap stopped {name}" in text and "--max-tokens" in text
    assert not (studio.requests or (project / "a").exists())
