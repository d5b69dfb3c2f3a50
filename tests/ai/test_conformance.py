"""What every protocol must do, over a real socket. The `server` refuses what a strict vendor would,
and each request is checked against that vendor's types."""

import asyncio
import base64
import itertools
import json
import time

import pytest

import dexter
from dexter.ai.wire import PROTOCOLS
from dexter.testing import Call, Failure, Reply
from dexter.testing.generation import signature_of
from dexter.testing.streams import protocol_of
from tests.conftest import PRICE
from tests.support.protocols import EVERY_PROTOCOL, install, model_of
from tests.support.waiting import until
from tests.support.wire import picture, run

UNSIGNED = ("openai-completions", "mistral-conversations", "ollama-chat")
"""Their thinking goes back as it came, without a signature."""
WRITE = Call("write", {"path": "made", "content": "x"})


@pytest.fixture(autouse=True)
def providers(server, agent_dir):
    install(server, agent_dir, cost=PRICE)


@EVERY_PROTOCOL
async def test_text_streams_in_pieces(server, api):
    server.script(Reply("Grüße 😀\u2028 and more", piece_chars=3))
    done = await run(model_of(api))
    deltas = [event.assistant_message_event for event in done.of("message_update")]
    pieces = [delta.delta for delta in deltas if delta.type == "text_delta"]
    assert done.answer == "".join(pieces) == "Grüße 😀\u2028 and more"
    assert len(pieces) == 6
    assert server.requests[0].api == api


@EVERY_PROTOCOL
async def test_the_key_goes_in_the_vendors_header(server, api):
    server.script("ok")
    await run(model_of(api))
    name = {
        "azure-openai-responses": "api-key",
        "anthropic-messages": "x-api-key",
        "google-generative-ai": "x-goog-api-key",
        "google-vertex": "x-goog-api-key",
    }.get(api, "authorization")
    holders = [n for n, value in server.requests[0].headers.items() if "scripted-key" in value]
    assert holders == [name]


@EVERY_PROTOCOL
async def test_parallel_calls_are_answered_in_their_order(server, project, api):
    for name in "abc":
        (project / name).write_text(f"inside {name}")
    calls = [Call("read", {"path": name}) for name in "abc"]
    server.script(Reply("Reading.", [*calls, Call("ls")], piece_chars=4), "done")
    assert (await run(model_of(api))).answer == "done"
    places = [server.requests[1].body.index(f"inside {name}".encode()) for name in "abc"]
    assert places == sorted(places)


@EVERY_PROTOCOL
async def test_thinking_is_kept_out_of_the_answer_and_replayed_after_a_resume(server, api):
    thoughts = "First thought.", "Last thought."
    server.script(
        Reply("", [Call("ls")], thinking=thoughts[0], piece_chars=5),
        Reply("Done.", thinking=thoughts[1]),
        "Again.",
    )
    assert (await run(model_of(api), thinking="high")).answer == "Done."
    await run(continue_latest=True)
    body = server.requests[2].body.decode()
    for thought in thoughts:
        assert body.count(thought) == 1
        assert body.count(signature_of(thought)) == (api not in UNSIGNED)


@EVERY_PROTOCOL
async def test_images_of_the_user_and_of_tools_are_sent(server, project, api):
    images = picture(), picture("JPEG")
    (project / "a.png").write_bytes(images[0])
    (project / "b.jpg").write_bytes(images[1])
    server.script(Reply(calls=[Call("read", {"path": "b.jpg"}), Call("ls")]), "seen")
    async with dexter.open_session(dexter.Options(model=model_of(api))) as session:
        assert (await session.prompt("look", ["a.png"])).answer == "seen"
    assert [server.requests[1].body.count(base64.b64encode(data)) for data in images] == [1, 1]


@EVERY_PROTOCOL
@pytest.mark.sampled(4)
async def test_an_abort_closes_the_socket_and_the_session_goes_on(server, api):
    server.script(Reply("word " * 2000, thinking="Hm.", piece_chars=5, pause_seconds=0.005), "next")
    events = []
    async with dexter.open_session(dexter.Options(model=model_of(api)), events.append) as session:
        running = asyncio.create_task(session.prompt("hello"))
        await until(lambda: "text_delta" in repr(events))
        session.abort()
        aborted = await running
        assert aborted.status == "aborted" and aborted.usage.estimated
        await until(lambda: server.requests[0]._abandoned)
        assert (await session.prompt("go on")).answer == "next"


@EVERY_PROTOCOL
async def test_an_error_in_the_stream_runs_no_call_and_is_retried(server, project, api):
    server.script(Failure(503, "Overloaded", after=Reply("Writing.", [WRITE])), "done")
    done = await run(model_of(api))
    assert [reply.stop_reason for reply in done.replies] == ["error", "stop"]
    assert done.replies[0].text == "Writing."
    assert "Overloaded" in done.replies[0].error_message or api == "mistral-conversations"
    assert not (project / "made").exists()
    assert server.requests[0].body == server.requests[1].body


@EVERY_PROTOCOL
async def test_a_call_cut_at_the_output_limit_never_runs(server, agent_dir, project, api):
    install(server, agent_dir, maxTokens=300, reasoning=False)
    server.script(Call("write", {"path": "made", "content": "x" * 2000}))
    server.otherwise = "done"
    done = await run(model_of(api))
    assert protocol_of(server.requests[0]).output_limit(server.requests[0].json) == 300
    assert done.replies[0].stop_reason == "length"
    assert not (project / "made").exists()


OVERFLOWS = {
    "anthropic-messages": "prompt is too long: 210000 tokens > 200000 maximum",
    "google-generative-ai": "The input token count exceeds the maximum number of tokens allowed",
    "google-vertex": "The input token count (9) exceeds the maximum number of tokens allowed",
    "bedrock-converse-stream": "Input is too long for requested model.",
    "mistral-conversations": "Prompt is too large for model with 131072 maximum context length",
    "ollama-chat": "the input length exceeds the context length",
}


@EVERY_PROTOCOL
async def test_an_overflow_compacts_and_retries(server, settings, api):
    settings(compaction={"keepRecentTokens": 10})
    said = OVERFLOWS.get(api, "Your input exceeds the context window of this model.")
    old = Reply("An old answer. " * 500, thinking="Hm.")
    server.script(Call("ls"), old, Failure(400, said))
    server.otherwise = lambda request: "done" if b'"bash"' in request.body else "The notes."
    async with dexter.open_session(dexter.Options(model=model_of(api))) as session:
        await session.prompt("one")
        assert (await session.prompt("two")).answer == "done"
    assert b"The notes." in server.requests[-1].body
    assert b"An old answer." not in server.requests[-1].body


@EVERY_PROTOCOL
@pytest.mark.sampled(4)
async def test_a_rate_limit_is_waited_out_and_costs_nothing(server, api):
    server.script(Failure(429, "Slow down", {"retry-after-ms": "40"}), Reply("ok", input_tokens=9))
    started = time.monotonic()
    done = await run(model_of(api))
    assert (done.answer, done.result.usage.input) == ("ok", 9)
    assert "Slow down" in done.of("auto_retry_start")[0].error_message
    assert server.requests[1]._time - started >= 0.04


@EVERY_PROTOCOL
@pytest.mark.sampled(4)
async def test_a_refused_key_is_not_retried(server, api):
    server.script(Failure(401, "Who are you?"))
    assert "Who are you?" in (await run(model_of(api))).error
    assert len(server.requests) == 1


@EVERY_PROTOCOL
async def test_usage_is_disjoint_and_priced(server, api):
    counts = {"input_tokens": 1000, "cached_tokens": 600, "output_tokens": 50}
    server.script(Reply("ok", thinking="Hm.", **counts))
    done = await run(model_of(api))
    usage = done.replies[0].usage
    assert (usage.input, usage.cache_read, usage.output, usage.estimated) == (400, 600, 50, False)
    assert done.result.usage.cost == pytest.approx((400 * 3 + 600 * 0.3 + 50 * 15) / 1e6)


def tour():
    """The protocols in an order in which each follows each other one exactly once. Their number is
    prime, so every stride visits all."""
    count = len(PROTOCOLS)
    strides = (stride for stride in range(1, count) for _ in range(count))
    return [PROTOCOLS[place % count] for place in itertools.accumulate(strides, initial=0)]


def test_the_tour_has_every_pair():
    assert sorted(itertools.pairwise(tour())) == sorted(itertools.permutations(PROTOCOLS, 2))


@pytest.mark.parametrize("first", range(0, len(tour()) - 1, 5))
@pytest.mark.sampled(4)
async def test_a7_a_session_switches_between_every_pair_in_a_tool_loop(server, first):
    """Each model inherits an open loop: the one before it failed after its calls were answered."""
    apis = tour()[first : first + 6]
    async with dexter.open_session(dexter.Options(model=model_of(apis[0]))) as session:
        for number, api in enumerate(apis):
            calls = [Call("ls", id="same"), Call("ls", {"path": "."})]
            server.script(Reply(f"Step {number}.", calls, thinking=api), Failure(402))
            await session.set_model(model_of(api), "high")
            assert (await session.prompt("go")).status == "failed"
            body = server.requests[-1].body.decode()
            assert server.requests[-1].api == api
            assert all(f"Step {n}." in body for n in range(number + 1))
            signed = {other for other in apis if signature_of(other) in body}
            assert signed == {api} - set(UNSIGNED)


@pytest.mark.parametrize(
    ("api", "compat", "header"),
    [
        ("openai-completions", {}, None),
        ("mistral-conversations", {}, "x-affinity"),
        ("mistral-conversations", {"sendSessionAffinityHeaders": False}, None),
        ("openai-codex-responses", {}, "session-id"),
        ("anthropic-messages", {"sendSessionAffinityHeaders": True}, "x-session-affinity"),
        ("openai-completions", {"sessionHeader": "X-Session-Id"}, "x-session-id"),
    ],
)
async def test_only_a_service_that_routes_by_session_is_told_it(
    server, agent_dir, api, compat, header
):
    install(server, agent_dir, compat=compat)
    server.script("ok")
    transcript = (await run(model_of(api))).result.transcript
    session = json.loads(transcript.read_text().splitlines()[0])["id"]
    told = [name for name, value in server.requests[0].headers.items() if value == session]
    assert told == ([header] if header else [])
