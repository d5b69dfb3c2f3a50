"""Amazon Bedrock's ConverseStream, in Amazon's binary frames."""

import json
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

from dexter.testing.generation import Generated, signature_of
from dexter.testing.protocols import (
    Events,
    Json,
    Protocol,
    anthropic,
    id_problems,
    tool_problems,
    turn_problems,
)
from dexter.testing.script import Request

_TEXT_HEADER = 7
_EXCEPTIONS = {400: "validation", 424: "modelStreamError", 429: "throttling"}


def _events(made: Generated, body: Json) -> Events:
    yield {"messageStart": {"role": "assistant"}}
    for index, block in enumerate(made.blocks):
        at = {"contentBlockIndex": index}
        deltas: list[Json]
        if block.kind == "call":
            start = {"toolUse": {"toolUseId": block.id, "name": block.name}}
            yield {"contentBlockStart": {**at, "start": start}}
            deltas = [{"toolUse": {"input": piece}} for piece in block.pieces]
        else:
            deltas = [{"text": piece} for piece in block.pieces]
        if block.kind == "thinking":
            signed = (*deltas, {"signature": signature_of(block.text)})
            deltas = [{"reasoningContent": delta} for delta in signed]
        yield from ({"contentBlockDelta": {**at, "delta": delta}} for delta in deltas)
        yield {"contentBlockStop": at}
    yield {"messageStop": {"stopReason": made.ending("max_tokens", "tool_use", "end_turn")}}
    usage = {"inputTokens": made.prompt - made.cached, "cacheReadInputTokens": made.cached}
    usage |= {"outputTokens": made.output, "totalTokens": made.prompt + made.output}
    yield {"metadata": {"usage": usage, "metrics": {"latencyMs": 1}}}


def _frame(event: Mapping[str, Any]) -> bytes:
    """An event has one key, its kind."""
    kind, payload = next(iter(event.items()))
    sort = "exception" if kind.endswith("Exception") else "event"
    fields = {f":{sort}-type": kind, ":content-type": "application/json", ":message-type": sort}
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), _TEXT_HEADER, len(value))
        + value.encode()
        for name, value in fields.items()
    )
    data = json.dumps(payload).encode()
    prelude = _with_checksum(struct.pack(">II", len(headers) + len(data) + 16, len(headers)))
    return _with_checksum(prelude + headers + data)


def _with_checksum(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(4)


def _problems(request: Request) -> Iterator[str]:
    body, is_claude = request.json, "claude" in request.path
    specs = [tool["toolSpec"] for tool in body.get("toolConfig", {}).get("tools", ())]
    schemas = [(spec["name"], spec["inputSchema"]["json"]) for spec in specs]
    yield from tool_problems(schemas, "toolConfig" in body)
    yield from turn_problems([message["role"] for message in body["messages"]])
    if is_claude and (config := body.get("inferenceConfig")):
        thinking = body.get("additionalModelRequestFields", {}).get("thinking")
        yield from anthropic.thinking_problems(thinking, config["maxTokens"], config)
    everything = list(body.get("system", ()))
    unanswered: list[str] = []
    for message in body["messages"]:
        blocks = message["content"]
        results = [block["toolResult"] for block in blocks if "toolResult" in block]
        if not blocks or [result["toolUseId"] for result in results] != unanswered:
            yield "a message is empty, or lacks a toolResult for each toolUse of the one before"
        everything += [*blocks, *(part for result in results for part in result["content"])]
        unanswered = [block["toolUse"]["toolUseId"] for block in blocks if "toolUse" in block]
    ids = [block["toolUse"]["toolUseId"] for block in everything if "toolUse" in block]
    yield from id_problems(ids)
    if ids and not specs:
        yield "toolConfig must be defined when the messages hold toolUse blocks"
    if any(not block["text"].strip() for block in everything if "text" in block):
        yield "text blocks must not be blank"
    if sum("cachePoint" in block for block in everything) > anthropic.MAX_CACHE_MARKS * is_claude:
        yield f"only Claude takes cache points, and at most {anthropic.MAX_CACHE_MARKS}"
    thoughts = (block.get("reasoningContent", {}).get("reasoningText") for block in everything)
    if any(("signature" in thought) != is_claude for thought in thoughts if thought):
        yield "Claude's reasoning needs its signature, and that of other models takes none"


PROTOCOL = Protocol(
    events=_events,
    problems=_problems,
    output_limit=lambda body: body.get("inferenceConfig", {}).get("maxTokens"),
    closing_events=2,
    stream_error=lambda status, e: {f"{_EXCEPTIONS.get(status, 'internalServer')}Exception": e},
    error_body=lambda status, error: error,
    frame=_frame,
    content_type="application/vnd.amazon.eventstream",
)
