"""What the relay passes on, and what it counts."""

import asyncio
import json
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from dexter.ai.credentials import Credentials
from dexter.ai.messages import UserMessage
from dexter.ai.model import Model, Price
from dexter.ai.prompt import Prompt
from dexter.ai.providers import Providers
from dexter.ai.request import Drafter
from dexter.ai.transport import Transport
from dexter.ai.wire import PROTOCOLS, Tuning, wire_for
from dexter.evals.harnesses import Seat
from dexter.evals.relay import Relay
from dexter.guard.ledger import Ledger
from dexter.guard.limits import Limits
from dexter.testing import Call, Failure, Raw, Reply
from tests.support.waiting import until

KEY = "the-real-key"
HELLO = {"model": "model", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}


@asynccontextmanager
async def relayed(server, api="openai-completions", **caps):
    """The relay has `ledger`, the `model` that it offers, and `post`."""
    row = {"api": api, "baseUrl": server.base_url(api), "apiKey": KEY}
    price = Price(input=3, output=15)
    model = Model(id="model", provider="p", api=api, base_url=row["baseUrl"], cost=price)
    ledger, transport = Ledger.at(Path("ledger"), Limits(**caps), Path()), Transport()
    credentials = Credentials(Providers({"p": row}))
    relay = Relay(transport, credentials, lambda text: text.replace(KEY, "[key]"), ledger)

    async def post(body, url=None, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        with transport.request(url or wire_for(relay.model).url(relay.model), headers, data) as got:
            text = await got.read(1 << 20)
            return got.status, text.decode("latin-1")

    async with relay.offering([Seat(model, "off")]) as (seat,):
        relay.ledger, relay.model, relay.post = ledger, seat.model, post
        yield relay
    await transport.close()


@pytest.mark.parametrize("api", PROTOCOLS)
async def test_each_protocol_passes_and_is_counted(new_server, api):
    server = new_server(Reply("Hello there", input_tokens=100, output_tokens=7))
    async with relayed(server, api) as relay:
        draft = Drafter().draft(relay.model, Prompt("", (), [UserMessage("Hi")]), Tuning())
        status, text = await relay.post(body := draft.body(2000))
    assert (status, "Hello there" in text, relay.answered) == (200, True, True)
    assert server.requests[0].json == json.loads(body)
    assert (relay.ledger.spend.input, relay.ledger.spend.output) == (100, 7)


async def test_the_key_the_model_and_the_price_are_ours(new_server):
    server = new_server("Hi")
    async with relayed(server) as relay:
        dearer = HELLO | {"model": "dearer", "service_tier": "priority", "n": 9}
        await relay.post(dearer, authorization="Bearer placeholder", **{"x-session": "7"})
    (sent,) = server.requests
    assert sent.json == HELLO | {"max_tokens": 16_384}
    assert (sent.headers["authorization"], sent.headers["x-session"]) == (f"Bearer {KEY}", "7")


@pytest.mark.parametrize(
    "body",
    [
        *(b"{", b"[]", b"null", HELLO | {"stream": False}, HELLO | {"max_tokens": "x"}),
        HELLO | {"thinking": 1},
        HELLO | {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        HELLO | {"tools": [{"googleSearch": {}}]},
    ],
)
async def test_what_cannot_be_metered_is_not_sent(new_server, body):
    async with relayed(server := new_server(), "anthropic-messages") as relay:
        status, text = await relay.post(body)
    assert (status, "cannot meter" in text, server.requests) == (400, True, [])


async def test_no_other_address_is_served(new_server):
    async with relayed(server := new_server()) as relay:
        base = relay.model.base_url
        for url in (f"{base}/files", f"{base}0/chat/completions", base.rpartition("/")[0]):
            assert (await relay.post(HELLO, url))[0] == 404
    assert server.requests == []


async def test_parallel_requests_never_pass_the_cap(new_server):
    server = new_server(otherwise=Reply("word " * 4000, input_tokens=1000, piece_chars=4000))
    async with relayed(server, max_cost=0.2) as relay:
        body = HELLO | {"stream_options": {"include_usage": True}}
        answers = await asyncio.gather(*(relay.post(body) for _ in range(8)))
    assert {status for status, _ in answers} == {200, 400}
    assert 0.15 < relay.ledger.spend.cost <= 0.2
    assert "--max-item-cost 0.2" in relay.limit


async def test_a_harness_may_repeat_its_calls_and_has_its_turns_counted(new_server):
    server = new_server(Reply(calls=[Call("ls")] * 12))
    async with relayed(server, max_turns=1) as relay:
        assert (await relay.post(HELLO))[1].count('"ls"') == 12
        assert (await relay.post(HELLO))[0] == 400
    assert relay.limit == "It reached --max-turns 1"


@pytest.mark.parametrize(
    ("status", "outage", "passing"),
    [(400, False, False), (401, True, False), (429, True, True), (503, True, True)],
)
async def test_a_refusal_is_passed_on_without_the_key(new_server, status, outage, passing):
    async with relayed(new_server(Failure(status, f"No {KEY}"), "Hi")) as relay:
        got, text = await relay.post(HELLO)
        assert (got, "No [key]" in text, KEY in str(relay.trouble)) == (status, True, False)
        assert (relay.outage, relay.passing, relay.ledger.spend.tokens) == (outage, passing, 0)
        await relay.post(HELLO)
    assert (relay.outage, relay.answered) == (False, True)


async def test_a_client_that_leaves_ends_the_request_and_is_charged(new_server):
    async with relayed(server := new_server(Raw([], then="hang"))) as relay:
        asking = asyncio.create_task(relay.post(HELLO))
        await until(lambda: server.requests)
        asking.cancel()
        await until(lambda: relay.ledger.spend.estimated)
    assert not relay.outage
