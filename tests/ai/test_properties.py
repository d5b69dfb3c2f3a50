"""Seeded random streams and histories."""

import base64
import json
import random
from contextlib import contextmanager

import msgspec
import pytest

from dexter.ai.access import Access
from dexter.ai.compat import Compat
from dexter.ai.failures import ModelError
from dexter.ai.messages import (
    AssistantMessage,
    Image,
    Text,
    Thinking,
    ToolCall,
    ToolResultMessage,
    Usage,
    UserMessage,
)
from dexter.ai.model import Model
from dexter.ai.prompt import Prompt
from dexter.ai.reply import Reply
from dexter.ai.request import Drafter
from dexter.ai.sse import MAX_EVENT_BYTES, EventStream
from dexter.ai.stream import stream
from dexter.ai.transport import Transport
from dexter.ai.wire import PROTOCOLS, Tuning, wire_for
from dexter.system import jsontext
from dexter.testing import Call, Request, script
from dexter.testing.streams import events_for, protocol_of
from tests.support import protocols
from tests.support.wire import picture

PIECES = ["a", " ", "é", "😀", "\u2028", "\x85", "\x0c", '"', "\\", "data:", "<", "{", "}", ":"]
APIS = pytest.mark.parametrize("api", [api for api in PROTOCOLS if api not in protocols.VARIANTS])


def words(rng, *more):
    return "".join(rng.choices([*PIECES, *more], k=rng.randrange(12)))


def cut(rng, data):
    places = sorted(rng.choices(range(len(data) + 1), k=rng.choice([0, 3, len(data) // 4])))
    return [data[a:b] for a, b in zip([0, *places], [*places, len(data)], strict=True)]


def model_for(api, url="http://127.0.0.1", **fields):
    id = protocols.IDS.get(api, "m")
    return Model(id=id, provider="p", api=api, base_url=url, reasoning=True, **fields)


def test_a17_framing_does_not_depend_on_line_ends_or_cuts():
    for seed in range(500):
        rng = random.Random(seed)
        events = [words(rng, "\n") for _ in range(rng.randrange(6))]
        lines = []
        for event in events:
            for line in event.split("\n"):
                lines += [*rng.sample([": note", "event: x", "id: 1"], rng.randrange(3))]
                lines.append(f"data: {line}")
            lines += [""] * rng.randint(1, 2)
        ending = rng.choice(["\n", "\r", "\r\n"])
        data = "".join(line + ending for line in lines).encode()
        framing = EventStream()
        found = [event.decode() for piece in cut(rng, data) for event in framing.feed(piece)]
        assert found == events, seed


def test_a17_an_endless_line_is_refused():
    framing = EventStream()
    with pytest.raises(ValueError, match="larger than"):
        for _ in range(17):
            framing.feed(b"x" * (MAX_EVENT_BYTES // 16))


class Recording:
    """A transport that delivers exactly these chunks, which a socket would merge."""

    status = 200

    def __init__(self, pieces):
        self.pieces, self.headers = pieces, {}

    @contextmanager
    def request(self, *_):
        yield self

    async def __aiter__(self):
        for piece in filter(None, self.pieces):
            yield piece


def random_reply(rng):
    calls = [Call("ls", {"path": words(rng, "\n")}) for _ in range(rng.randrange(4))]
    text, thinking = "x" + words(rng, "\n"), words(rng, "\n")
    return script.Reply(text, calls, thinking=thinking, piece_chars=rng.randint(1, 9))


def request_in(api):
    model = model_for(api, script.PATHS[api][0])
    body = b'{"model": "m", "stream_options": {"include_usage": true}}'
    return Request(wire_for(model).url(model).partition("?")[0], {}, body, 0)


def events_of(api, reply):
    return list(events_for(reply, request_in(api), 1))


def encoded(api, events):
    protocol = protocol_of(request_in(api))

    def frame(event):
        if protocol.content_type != "text/event-stream":
            return protocol.frame(event)
        return f"data: {json.dumps(event, ensure_ascii=False)}\r\n\r\n".encode()

    return b"".join(event if isinstance(event, bytes) else frame(event) for event in events)


async def decoded(api, pieces):
    deltas = []
    reply = Reply(model_for(api), deltas.append)
    await stream(Recording(pieces), Access(reply.model.base_url), b"", reply)
    return reply.message(reply.stop_reason), deltas


@APIS
async def test_a_reply_is_the_same_wherever_the_stream_is_cut(api):
    for seed in range(100):
        rng = random.Random(seed)
        said = random_reply(rng)
        message, deltas = await decoded(api, cut(rng, encoded(api, events_of(api, said))))
        thoughts = [block.thinking for block in message.content if isinstance(block, Thinking)]
        assert (message.text, "".join(thoughts)) == (said.text, said.thinking), seed
        assert [call.arguments for call in message.calls] == [c.arguments for c in said.calls]
        assert "".join(d.delta for d in deltas if d.type == "text_delta") == said.text
        ends = sorted(d.content_index for d in deltas if d.type.endswith("_end"))
        assert ends == list(range(len(message.content)))


ENDINGS = (b"message_stop", b"messageStop", b"finish_reason", b"finishReason", b"done_reason")
ENDINGS += (b"response.completed", b'{"type": "done"')


@APIS
async def test_a4_a_stream_that_stops_before_its_ending_is_never_a_reply(api):
    for seed in range(100):
        rng = random.Random(seed)
        data = encoded(api, events_of(api, random_reply(rng)))
        ending = max(map(data.rfind, ENDINGS))
        with pytest.raises(ModelError):
            await decoded(api, [data[: rng.randrange(ending)]])


def spoil(rng, value):
    """Put a value of the wrong kind somewhere inside."""
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if value[key] and isinstance(value[key], dict | list) and rng.random() < 0.8:
        spoil(rng, value[key])
    else:
        value[key] = rng.choice([None, -1, 1e999, True, "", "x", [], [1], {}, {"a": 1}])


@APIS
async def test_a_malformed_event_gives_a_model_error_or_a_reply_that_can_be_stored(api):
    for seed in range(400):
        rng = random.Random(seed)
        events = events_of(api, script.Reply("hi", [Call("ls", {"a": 1})], thinking="hmm"))
        spoil(rng, rng.choice([event for event in events if isinstance(event, dict)]))
        try:
            message, _ = await decoded(api, [encoded(api, events)])
        except ModelError:
            continue
        assert msgspec.json.decode(jsontext.encode(message), type=AssistantMessage) == message, seed
        assert min(message.usage.input, message.usage.output, message.usage.cache_read) >= 0


IMAGE = Image(base64.b64encode(picture()).decode(), "image/png")
REASONING = '{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"}'
BINARY_SIGNATURES = ("google-generative-ai", "bedrock-converse-stream")
IDS = ["", "a", "b", "c" * 80, "d|é", "abcdefghi"]


def random_message(rng, api):
    def some(*makers):
        return tuple(rng.choice(makers)() for _ in range(rng.randrange(4)))

    def text():
        return Text(rng.choice(["", " \n", words(rng)]))

    def thinking():
        others = () if api in BINARY_SIGNATURES else ("reasoning_content", "[broken", REASONING)
        signature = rng.choice(["", "c2ln", *others])
        return Thinking(words(rng), signature, bool(signature) and rng.random() < 0.2)

    def call():
        return ToolCall(rng.choice(IDS), rng.choice(["ls", "", "a b" * 40]), {"a": words(rng)})

    match rng.randrange(3):
        case 0:
            return UserMessage(rng.choice([text().text, some(text, lambda: IMAGE)]))
        case 1:
            content = some(text, lambda: IMAGE)
            return ToolResultMessage(rng.choice(IDS), "ls", content, rng.random() < 0.5)
    stop = rng.choice(["stop", "toolUse", "toolUse", "length", "error", "aborted", "pending"])
    origin = rng.choice([api, rng.choice(PROTOCOLS)]), "p", protocols.IDS.get(api, "m")
    return AssistantMessage(some(text, thinking, call, call), *origin, Usage(), stop)


SWITCHES = [
    "requires_assistant_after_tool_result",
    "requires_non_null_assistant_content",
    "requires_reasoning_content_on_assistant_messages",
    "requires_thinking_as_text",
    "requires_tool_result_name",
    "force_adaptive_thinking",
]


@APIS
@pytest.mark.sampled(3)
async def test_a1_any_history_gives_a_request_that_the_strict_server_takes(server, api):
    server.otherwise, transport = "ok", Transport()
    for seed in range(100):
        rng = random.Random(seed)
        compat = Compat(
            tool_call_id_format=rng.choice(["any", "nine-alphanumerics"]),
            cache_control_format=rng.choice([None, "anthropic"]),
            **{name: rng.random() < 0.3 for name in SWITCHES},
        )
        model = model_for(
            api, server.base_url(api), compat=compat, input=("text", "image")[: 1 + seed % 2]
        )
        prompt, tuning, drafter = Prompt("Be brief.", (), []), Tuning("low"), Drafter()
        for _ in range(rng.randint(1, 16)):
            prompt.messages.append(random_message(rng, api))
            body = drafter.draft(model, prompt, tuning).body(4096)
        assert body == Drafter().draft(model, prompt, tuning).body(4096), seed
        await stream(transport, Access(model.base_url), body, Reply(model, lambda delta: None))
    await transport.close()
