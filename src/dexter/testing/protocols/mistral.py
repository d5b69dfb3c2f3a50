"""Mistral's chat completions."""

import hashlib
import itertools
import re
from collections.abc import Iterator

from dexter.testing.generation import Generated
from dexter.testing.protocols import Events, Json, Protocol, chat
from dexter.testing.protocols.chat import chunk
from dexter.testing.script import Request

_ID = re.compile(r"[A-Za-z0-9]{9}")


def _events(made: Generated, body: Json) -> Events:
    model = body["model"]
    calls: list[Json] = []
    yield chunk(model, {"role": "assistant", "content": ""})
    for block in made.blocks:
        if block.kind == "call":
            id = block.id if _ID.fullmatch(block.id) else _nine(block.id)
            function = {"name": block.name, "arguments": block.text}
            calls.append({"id": id, "function": function, "index": len(calls)})
            continue
        for piece in block.pieces:
            thought = [{"type": "thinking", "thinking": [{"type": "text", "text": piece}]}]
            yield chunk(model, {"content": piece if block.kind == "text" else thought})
    # The calls come whole, in the chunk that also holds the reason and the usage.
    delta = {"content": "", "tool_calls": calls or None}
    finish = made.ending("length", "tool_calls", "stop")
    yield chunk(model, delta, finish) | {"usage": chat.usage(made)}
    yield chat.DONE


def _nine(id: str) -> str:
    return hashlib.sha256(id.encode()).hexdigest()[:9]


def _problems(request: Request) -> Iterator[str]:
    yield from chat.problems(request, _ID)
    if ("tool", "user") in itertools.pairwise(m["role"] for m in request.json["messages"]):
        yield "the user's message cannot follow a tool's"


PROTOCOL = Protocol(
    events=_events,
    problems=_problems,
    output_limit=lambda body: body.get("max_tokens"),
    closing_events=2,
    stream_error=lambda status, error: chunk("scripted", {"content": ""}, "error"),
    error_body=lambda status, error: {"object": "error", "param": None, **error},
)
