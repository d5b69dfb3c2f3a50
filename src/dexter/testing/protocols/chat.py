"""OpenAI's chat completions."""

import json
import re
from collections.abc import Iterator

from dexter.testing.generation import Generated
from dexter.testing.protocols import (
    Events,
    Json,
    Protocol,
    id_problems,
    stream_problems,
    tool_problems,
)
from dexter.testing.script import Request

_ID = re.compile(r".{1,40}")
DONE = b"data: [DONE]\n\n"


def chunk(model: str, delta: Json, finish: str | None = None) -> Json:
    head = {"id": "scripted", "object": "chat.completion.chunk", "created": 0, "model": model}
    return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def usage(made: Generated) -> Json:
    return {
        "prompt_tokens": made.prompt,
        "completion_tokens": made.output,
        "total_tokens": made.prompt + made.output,
        "prompt_tokens_details": {"cached_tokens": made.cached},
    }


def _events(made: Generated, body: Json) -> Events:
    model, index = body["model"], 0
    yield chunk(model, {"role": "assistant", "content": ""})
    for block in made.blocks:
        if block.kind != "call":
            field = "content" if block.kind == "text" else "reasoning_content"
            yield from (chunk(model, {field: piece}) for piece in block.pieces)
            continue
        opening: Json = {"id": block.id, "type": "function", "function": {"name": block.name}}
        for part in (opening, *({"function": {"arguments": piece}} for piece in block.pieces)):
            yield chunk(model, {"tool_calls": [{"index": index, **part}]})
        index += 1
    yield chunk(model, {}, made.ending("length", "tool_calls", "stop"))
    counted = body.get("stream_options", {}).get("include_usage")
    yield chunk(model, {}) | {"choices": [], "usage": usage(made)} if counted else b""
    yield DONE


def function_problems(body: Json) -> Iterator[str]:
    yield from stream_problems(body)
    tools = [tool["function"] for tool in body.get("tools", ())]
    yield from tool_problems([(t["name"], t["parameters"]) for t in tools], "tools" in body)


def order_problems(messages: list[Json], ids: re.Pattern[str] = _ID) -> Iterator[str]:
    if messages[0]["role"] in ("system", "developer"):
        messages = messages[1:]
    if messages[0]["role"] != "user" or messages[-1]["role"] == "assistant":
        yield "the messages must start with the user's and must not end with the assistant's"
    yield from id_problems((c["id"] for m in messages for c in m.get("tool_calls", ())), ids)
    unanswered: list[str] = []
    previous = ""
    for message in messages:
        role, calls = message["role"], message.get("tool_calls", ())
        if role == "tool":
            if message["tool_call_id"] not in unanswered:
                yield "a tool message answers no call of the message before it"
            unanswered = [id for id in unanswered if id != message["tool_call_id"]]
        elif unanswered:
            break
        elif role == previous or role not in ("user", "assistant"):
            yield "roles must alternate, after one leading system message"
        if not (message["content"] or calls or message.get("images")):
            yield f"a message of the role {role} is empty"
        unanswered += (call["id"] for call in calls)
        previous = role
    if unanswered:
        yield f"calls must be followed by a tool message each; {unanswered} have none"


def problems(request: Request, ids: re.Pattern[str] = _ID) -> Iterator[str]:
    messages = request.json["messages"]
    yield from function_problems(request.json)
    yield from order_problems(messages, ids)
    for call in (call for message in messages for call in message.get("tool_calls", ())):
        if not isinstance(json.loads(call["function"]["arguments"]), dict):
            yield "the arguments of a call must be a JSON object"


PROTOCOL = Protocol(
    events=_events,
    problems=problems,
    output_limit=lambda body: body.get("max_tokens") or body.get("max_completion_tokens"),
    closing_events=3,
    stream_error=lambda status, error: {"error": {"code": status, **error}},
)
