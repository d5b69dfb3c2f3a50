"""--max-cost and --max-tokens, measured against what the server billed."""

import random
from collections import Counter

import pytest

import dexter
from dexter import InputError, Limits, Options, Task
from dexter.guard.spend import cost_text
from dexter.testing import Call, Failure, Raw, Reply
from tests.support import command
from tests.support.billing import PRICE, REPORTED, UNREPORTED, Biller
from tests.support.environment import OUTER
from tests.support.long_work import output_tool

ROUNDS = int(OUTER.get("DEXTER_CAP_ROUNDS", 12))
SETUP = {"extensions": [output_tool], "tools": ["output"], "system_prompt": "Work."}


@pytest.fixture
def small_model(server, agent_dir, settings):
    server.install(agent_dir, cost=PRICE, contextWindow=4000, maxTokens=1500)
    settings(retry={"baseDelayMs": 0, "maxRetries": 30})


async def work_until_stopped(model, limits):
    async with dexter.open_session(Options(model=model, limits=limits, **SETUP)) as session:
        while (result := await session.prompt("work")).status != "limit":
            pass
        return result


@pytest.mark.timeout(10 * ROUNDS)
@pytest.mark.parametrize("cap", ["max_cost", "max_tokens"])
@pytest.mark.sampled(2)
async def test_e2_a_cap_is_never_passed(server, small_model, model, cap):
    seen, shares = Counter(), []
    for seed in range(ROUNDS):
        chance = random.Random(f"{model} {cap} {seed}")
        biller = server.otherwise = Biller(chance.random(), chance.choice([1, 1, 4]))
        size = ((seed + chance.random()) / ROUNDS) ** 2
        most = size * 0.5 if cap == "max_cost" else int(size * 60_000)
        result = await work_until_stopped(model, Limits(**{cap: most}))
        billed = biller.cost if cap == "max_cost" else biller.tokens
        assert billed <= most, f"seed {seed}"
        assert f"--{cap.replace('_', '-')}" in result.error
        assert result.usage.requests == biller.requests
        seen += biller.seen
        shares.append(billed / (most or 1))
    assert seen.keys() == {*REPORTED, *UNREPORTED, "summary", "turn"}
    assert max(shares) > 0.8, "no round came near its cap"


async def test_e2_the_shown_spend_is_the_bill_with_its_retries_and_summaries(
    server, small_model, model
):
    biller = server.otherwise = Biller(1, ways=REPORTED)
    spend = (await work_until_stopped(model, Limits(max_turns=15))).usage
    assert biller.seen["summary"] and biller.seen["refused"]
    assert (spend.requests, spend.tokens, spend.estimated) == (biller.requests, biller.tokens, 0)
    assert spend.cost == pytest.approx(biller.cost)


async def test_e2_a_failed_turn_counts_and_shows_as_an_estimate(server, settings):
    settings(retry={"baseDelayMs": 0, "maxRetries": 1})
    server.otherwise = Raw([{"choices": [{"delta": {"content": "y" * 400}}]}], then="drop")
    result = await dexter.run(Task("work"))
    assert (result.status, result.usage.requests, result.usage.estimated) == ("failed", 2, 2)
    assert result.usage.output == 200 and cost_text(result.usage).startswith("~$")


async def test_refusals_use_up_nothing_of_a_cap(server, settings):
    settings(retry={"baseDelayMs": 0, "maxRetries": 20})
    server.script(*[Failure(429)] * 20, "done")
    result = await dexter.run(Task("work", limits=Limits(max_tokens=3000), **SETUP))
    assert (result.status, result.usage.requests) == ("done", 1)


async def test_the_output_limit_is_lowered_to_what_is_left(server, model):
    server.script("done")
    await dexter.run(Task("work", model=model, limits=Limits(max_tokens=4000), **SETUP))
    body = server.requests[0].json
    assert 2000 < body["max_tokens"] < 4000 - len(server.requests[0].body)


@pytest.mark.parametrize("limits", [Limits(max_cost=0), Limits(max_tokens=500)])
async def test_when_no_useful_reply_fits_no_request_leaves(server, limits):
    result = await dexter.run(Task("work", limits=limits))
    assert (result.status, server.requests) == ("limit", [])


async def test_a_free_model_runs_under_a_cost_cap_of_nothing(server, agent_dir):
    server.install(agent_dir, cost={"input": 0, "output": 0})
    server.script("done")
    result = await dexter.run(Task("work", limits=Limits(max_cost=0)))
    assert (result.status, result.usage.cost) == ("done", 0)


@pytest.mark.parametrize("flag", ["--max-cost=0.05", "--max-tokens=20k", "--max-time=0s"])
def test_a_cap_ends_the_command_with_3_and_a_resume_goes_on(server, flag):
    server.script(Reply(calls=[Call("ls")], input_tokens=100, output_tokens=10**6))
    server.otherwise = lambda request: Reply(
        calls=[Call("ls", {"path": str(len(server.requests))})], output_tokens=10**6
    )
    stopped = command.dexter("-p", "work", flag)
    assert (stopped.returncode, stopped.stdout) == (3, "")
    assert flag.partition("=")[0] in stopped.stderr
    server.otherwise = "done"
    assert command.dexter("-c", "-p", "go on").stdout == "done\n"


class TestUnknownPrice:
    @pytest.fixture(autouse=True)
    def unpriced(self, server, agent_dir):
        server.install(agent_dir)

    def test_e2_it_shows_as_unknown_and_never_as_zero(self, server):
        server.script("done")
        shown = command.dexter("-p", "work").stderr + command.dexter("usage").stdout
        assert "cost unknown]" in shown and shown.endswith(" unknown\n") and "$" not in shown

    async def test_e2_a_cost_cap_is_refused_with_a_pointer_to_the_token_cap(self, server):
        with pytest.raises(InputError, match="use --max-tokens"):
            await dexter.run(Task("work", limits=Limits(max_cost=5)))
        assert not server.requests

    async def test_e2_a_token_cap_still_holds(self, server):
        biller = server.otherwise = Biller(0, ways=["plain"])
        result = await work_until_stopped(None, Limits(max_tokens=30_000))
        assert 15_000 < biller.tokens <= 30_000 and result.usage.cost is None

    async def test_e2_a_switch_to_it_cannot_escape_a_cost_cap(self, server, agent_dir):
        def provider(api):
            models = [{"id": "m", "cost": PRICE}]
            fields = {"api": "openai-completions", "baseUrl": server.url, "apiKey": "k"}
            api.register_provider("priced", {**fields, "models": models})

        options = Options(model="priced/m", extensions=[provider], limits=Limits(max_cost=5))
        async with dexter.open_session(options) as session:
            with pytest.raises(InputError, match="use --max-tokens"):
                await session.set_model("scripted/model")
            assert session.model == "priced/m"
