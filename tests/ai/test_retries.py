import asyncio
import itertools
import time
from email.utils import formatdate

import pytest

import dexter
from dexter.testing import Call, Failure, Raw, Reply
from tests.support.waiting import until
from tests.support.wire import (
    ANTHROPIC,
    DONE,
    OPENAI,
    block,
    blocks,
    call_chunk,
    chunk,
    run,
    text_block,
)

START = {"type": "message_start", "message": {"usage": {"input_tokens": 9}}}
WRITE = {"path": "a", "content": "x"}
PARTIAL = {
    OPENAI: [chunk(content="half"), call_chunk("write", '{"path":"a","content":"x"}', id="c")],
    ANTHROPIC: [
        START,
        *block(0, text_block("half")),
        *block(1, {"type": "tool_use", "id": "c", "name": "write", "input": WRITE}),
    ],
}


@pytest.mark.parametrize("then", ["end", "drop"])
async def test_a4_a_stream_without_its_ending_is_retried(server, model, project, then):
    server.script(Raw(PARTIAL[model], then=then), "whole")
    done = await run(model)
    assert (done.answer, len(done.of("auto_retry_start"))) == ("whole", 1)
    assert server.requests[0].body == server.requests[1].body
    assert not (project / "a").exists()


async def test_a4_done_without_a_finish_reason_needs_the_compat_field(server, agent_dir):
    server.otherwise = Raw([chunk(content="half"), DONE])
    assert (await run()).error == "The stream ended before the reply did"
    server.install(agent_dir, compat={"supportsFinishReason": False})
    assert (await run()).answer == "half"


@pytest.mark.parametrize("ping", [b": ping\n\n", {"type": "ping"}, chunk(role="assistant")])
async def test_a4_pings_do_not_keep_a_request_alive(server, settings, model, ping):
    settings(httpIdleTimeoutMs=150, retry={"enabled": False})
    server.script(Raw(itertools.repeat(ping), pause_seconds=0.01))
    assert (await run(model)).error == "The model sent nothing for 0.15 seconds"
    await until(lambda: all(request._abandoned for request in server.requests))


@pytest.mark.sampled(1)
async def test_a4_real_events_keep_a_request_alive(server, settings, model):
    settings(httpIdleTimeoutMs=1000, retry={"enabled": False})
    server.script(Reply("x" * 30, piece_chars=1, pause_seconds=0.04))
    assert (await run(model)).answer == "x" * 30


async def test_a4_a_local_server_gets_longer_for_its_first_token(server, monkeypatch):
    monkeypatch.setattr("dexter.ai.stream.IDLE_SECONDS", 0.001)
    server.script(Reply("late", pause_seconds=0.03))
    assert (await run()).answer == "late"


@pytest.mark.parametrize("setting", [0, "disabled"])
async def test_a4_the_idle_timeout_can_be_switched_off(server, settings, setting):
    settings(httpIdleTimeoutMs=setting)
    server.script(Reply("late", pause_seconds=0.01))
    assert (await run()).answer == "late"


async def test_a4_an_abort_closes_the_socket(server, model):
    server.script(Raw([], then="hang"))
    async with dexter.open_session(dexter.Options(model=model)) as session:
        running = asyncio.create_task(session.prompt("hello"))
        await until(lambda: server.requests)
        session.abort()
        assert (await running).status == "aborted"
        await until(lambda: server.requests[0]._abandoned)


async def test_a_server_that_keeps_the_body_open_after_its_ending_is_left(server, model):
    whole = {OPENAI: [chunk("stop", content="hi"), DONE]}.get(model)
    server.script(Raw(whole or blocks(text_block("hi")).chunks, then="hang"))
    assert (await run(model)).answer == "hi"


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (429, {"type": "insufficient_quota", "message": "You exceeded your current quota"}),
        (429, {"code": "1113", "message": "余额不足"}),
        (429, {"code": "1308", "message": "Usage limit reached for 5 hour"}),
        (400, {"message": "Your credit balance is too low"}),
        pytest.param(400, {"code": "1214", "message": "The messages are illegal"}, id="a30"),
        (400, {"message": "something is wrong"}),
        (401, {"message": "rate limit keys are not valid here"}),
        (402, {"message": "pay up"}),
        (403, {"message": "not in your region"}),
        (404, {"message": "no such model"}),
    ],
)
async def test_a8_what_waiting_cannot_cure_stops_at_once_with_its_text(server, status, error):
    server.script(Failure(status, error))
    done = await run()
    assert (done.status, len(server.requests), done.result.usage.tokens) == ("failed", 1, 0)
    assert done.error.startswith(f"HTTP {status}: {error['message']}")


@pytest.mark.parametrize(
    "outage",
    [
        *(Failure(status) for status in (408, 429, 500, 502, 503, 529)),
        Failure(429, {"code": "1302", "message": "High concurrency"}),
        Raw([b"<html>Bad gateway</html>"], status=502),
        Raw([], status=500),
        Raw([], then="drop"),
    ],
)
async def test_a9_an_outage_is_retried_visibly(server, outage):
    server.script(outage, "back")
    done = await run()
    assert (done.answer, len(server.requests)) == ("back", 2)
    assert [event.attempt for event in done.of("auto_retry_start")] == [1]
    assert [event.success for event in done.of("auto_retry_end")] == [True]


async def test_a9_retries_are_bounded_and_their_waits_grow_with_jitter(server, settings):
    settings(retry={"maxRetries": 12, "baseDelayMs": 4, "maxAgentDelayMs": 32})
    server.otherwise = Failure(503, "down")
    done = await run()
    delays = [event.delay_ms for event in done.of("auto_retry_start")]
    assert (done.error, len(server.requests)) == ("HTTP 503: down", 13)
    ceilings = [4, 8, 16, *[32] * 9]
    assert all(top / 2 <= delay <= top for delay, top in zip(delays, ceilings, strict=True))
    assert len(set(delays[3:])) > 1
    assert [event.success for event in done.of("auto_retry_end")] == [False]


async def test_a9_the_count_starts_again_after_each_success(server):
    outages = [Failure(500)] * 3
    server.script(*outages, Call("ls"), *outages, "done")
    assert [e.attempt for e in (await run()).of("auto_retry_start")] == [1, 2, 3, 1, 2, 3]


@pytest.mark.parametrize("headers", [{"retry-after": "0.05"}, {"retry-after-ms": "50"}])
async def test_a9_retry_after_is_honoured(server, headers):
    server.script(Failure(429, headers=headers), "done")
    assert (await run()).of("auto_retry_start")[0].delay_ms == 50
    assert server.requests[1]._time - server.requests[0]._time >= 0.049


@pytest.mark.parametrize(
    "value", ["soon", "", "-5", "1x", "1e999", "Mon, 01 Jan 2001 00:00:00 GMT"]
)
async def test_a9_an_unusable_retry_after_is_ignored(server, value):
    server.script(Failure(429, headers={"retry-after": value}), "done")
    assert (await run()).answer == "done"


@pytest.mark.parametrize("as_date", [False, True])
async def test_a9_a_wait_of_over_a_minute_is_reported_not_taken(server, as_date):
    value = formatdate(time.time() + 3600, usegmt=True) if as_date else "3600"
    server.script(Failure(429, "slow down", {"retry-after": value}))
    assert "slow down; the server asks for a wait of 3" in (await run()).error


async def test_a9_the_wait_can_be_aborted(server):
    server.script(Failure(429, headers={"retry-after": "60"}))
    async with dexter.open_session() as session:
        session.subscribe(lambda event: event.type == "auto_retry_start" and session.abort())
        assert (await session.prompt("hello")).status == "aborted"
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("name", "failure"),
    [
        (ANTHROPIC, {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}),
        (OPENAI, {"error": {"code": 502, "message": "Busy"}, **chunk("error")}),
        (OPENAI, {"choices": [{"error": {"code": 429, "message": "Busy"}}]}),
        (OPENAI, {"object": "error", "message": "Busy", "code": 500}),
        (OPENAI, {"error": "Busy"}),
    ],
)
async def test_a10_a_failure_inside_a_stream_discards_the_turn(server, project, name, failure):
    server.script(Raw([*PARTIAL[name], failure, DONE]), "whole")
    done = await run(name)
    assert done.answer == "whole"
    assert done.of("auto_retry_start")[0].error_message.startswith("Busy")
    assert server.requests[0].body == server.requests[1].body
    assert not (project / "a").exists()


@pytest.mark.parametrize(
    "error",
    [{"type": "invalid_request_error"}, {"code": 402}, {"code": "400"}, {"code": "1214"}],
)
async def test_a10_a_failure_inside_a_stream_is_classed_like_an_http_one(server, model, error):
    server.script(Raw([{"type": "error", "error": {"message": "No", **error}}]))
    assert (await run(model)).error.startswith("No (")


async def test_a10_an_error_as_plain_json_under_status_200_is_read(server):
    server.script(Raw([b'{"error": {"message": "Busy", "code": 503}}']), "done")
    assert (await run()).answer == "done"


@pytest.mark.parametrize("body", [b"<!doctype html><p>Welcome", b'{"choices": []}'])
async def test_a_page_in_place_of_a_stream_points_at_the_address(server, body):
    server.script(Raw([body]))
    assert (await run()).error.endswith("in place of a stream; check `baseUrl` and `api`")


async def test_an_endless_error_body_is_cut_short(server):
    server.script(Raw(itertools.repeat(b"\x1b[2Jno\n" * 1000), status=400))
    error = (await run()).error
    assert error.startswith("HTTP 400: no no") and len(error) < 2000


async def test_an_endless_reply_is_stopped(server):
    server.script(Raw(call_chunk("ls", "", id=f"c{n}") for n in itertools.count()))
    assert (await run()).error == "The server ignored the output limit"


async def test_a32_the_raw_cause_is_shown(server):
    error = {"message": "Provider returned error", "metadata": {"raw": "bad tool schema"}}
    server.script(Failure(400, error))
    assert (await run()).error == "HTTP 400: Provider returned error: bad tool schema"


@pytest.mark.parametrize("code", ["tool_use_failed", "output_parse_failed"])
async def test_a33_a_slip_is_fed_back_twice(server, code):
    server.otherwise = Failure(400, {"code": code, "message": "No", "failed_generation": "<f=ls>"})
    assert ((await run()).status, len(server.requests)) == ("failed", 3)
    assert [request.body.count(b"<f=ls>") for request in server.requests] == [0, 1, 2]


async def test_a33_more_than_128_tools_are_never_sent(server):
    def setup(api):
        for n in range(200):
            api.register_tool(dexter.Tool(f"t{n}", "", {"type": "object"}, run=None))

    server.script("done")
    assert (await run(extensions=[setup])).answer == "done"
    with pytest.raises(dexter.InputError, match="128"):
        await run(extensions=[setup], tools=["*"])
