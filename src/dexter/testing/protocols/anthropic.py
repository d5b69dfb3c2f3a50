"""Anthropic's Messages."""

from collections.abc import Iterator

from dexter.testing.generation import Generated, signature_of
from dexter.testing.protocols import (
    Events,
    Json,
    Protocol,
    id_problems,
    stream_problems,
    tool_problems,
    turn_problems,
)
from dexter.testing.script import Request

MAX_CACHE_MARKS = 4
MIN_THINKING_BUDGET = 1024
_ERROR_TYPES = {400: "invalid_request_error", 429: "rate_limit_error", 529: "overloaded_error"}


def _events(made: Generated, body: Json) -> Events:
    usage = {"input_tokens": made.prompt - made.cached, "cache_read_input_tokens": made.cached}
    message = {"id": "scripted", "type": "message", "role": "assistant", "model": body["model"]}
    message |= {"content": [], "usage": {**usage, "output_tokens": min(1, made.output)}}
    yield {"type": "message_start", "message": message}
    for index, block in enumerate(made.blocks):
        opening: Json
        if block.kind == "call":
            opening = {"type": "tool_use", "id": block.id, "name": block.name, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in block.pieces]
        else:
            opening = {"type": block.kind, block.kind: ""}
            deltas = [{"type": f"{block.kind}_delta", block.kind: p} for p in block.pieces]
        if block.kind == "thinking":
            opening["signature"] = ""
            deltas.append({"type": "signature_delta", "signature": signature_of(block.text)})
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop, counts = made.ending("max_tokens", "tool_use", "end_turn"), {"output_tokens": made.output}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": counts}
    yield {"type": "message_stop"}


def thinking_problems(thinking: Json | None, max_tokens: int, sampling: Json) -> Iterator[str]:
    thinking = thinking or {"type": "disabled"}
    budget = thinking.get("budget_tokens")
    if max_tokens < 1 or (budget and not MIN_THINKING_BUDGET <= budget < max_tokens):
        yield "max_tokens must be positive and above a thinking budget of 1024 or more"
    if thinking["type"] != "disabled" and "temperature" in sampling:
        yield "temperature cannot be set with thinking"


def _problems(request: Request) -> Iterator[str]:
    body = request.json
    yield from stream_problems(body)
    tools = body.get("tools", ())
    yield from tool_problems([(t["name"], t["input_schema"]) for t in tools], "tools" in body)
    first, *rest = body["messages"]
    messages = [first, *(message for message in rest if message["role"] != "system")]
    yield from turn_problems([message["role"] for message in messages])
    yield from thinking_problems(body.get("thinking"), body["max_tokens"], body)
    everything = [*tools, *_blocks(body.get("system", []))]
    unanswered: list[str] = []
    for message in messages:
        blocks = _blocks(message["content"])
        everything += blocks
        leading = [block.get("tool_use_id") for block in blocks[: len(unanswered)]]
        results = [block for block in blocks if block["type"] == "tool_result"]
        if not blocks:
            yield "a message is empty"
        if set(leading) != set(unanswered) or len(results) != len(unanswered):
            yield "each tool_use needs one tool_result, at the start of the next message"
        everything += [part for result in results for part in _blocks(result.get("content", []))]
        unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
    yield from id_problems(block["id"] for block in everything if block.get("type") == "tool_use")
    if any(block.get("type") == "text" and not block["text"].strip() for block in everything):
        yield "text blocks must not be blank"
    if any(block.get("type") == "thinking" and not block["signature"] for block in everything):
        yield "thinking blocks need their signature"
    if sum("cache_control" in block for block in everything) > MAX_CACHE_MARKS:
        yield f"at most {MAX_CACHE_MARKS} blocks may have cache_control"


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _stream_error(status: int, error: Json) -> Json:
    return {"type": "error", "error": {"type": _ERROR_TYPES.get(status, "api_error"), **error}}


PROTOCOL = Protocol(
    events=_events,
    problems=_problems,
    output_limit=lambda body: body.get("max_tokens"),
    closing_events=2,
    stream_error=_stream_error,
)
