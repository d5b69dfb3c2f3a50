"""A scripted reply as the events of each protocol."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dexter.testing.script import Reply, Request

CHARS_PER_TOKEN = 4
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
Event = dict[str, Any]


def signature_of(thinking: str) -> str:
    return hashlib.sha256(thinking.encode(errors="surrogatepass")).hexdigest()


@dataclass(frozen=True)
class _Block:
    kind: str
    text: str
    pieces: list[str]
    id: str = ""
    name: str = ""


@dataclass(frozen=True)
class _Generated:
    blocks: list[_Block]
    cut: bool
    prompt: int
    cached: int
    output: int

    @property
    def has_calls(self) -> bool:
        return any(block.kind == "call" for block in self.blocks)


def events_for(reply: Reply, request: Request, serial: int) -> Iterator[Event | bytes]:
    speak = {"anthropic-messages": _anthropic, "openai-responses": _responses}.get(request.api)
    return (speak or _openai)(_generate(reply, request, serial), request.json)


def _generate(reply: Reply, request: Request, serial: int) -> _Generated:
    body = request.json
    limit = next(filter(None, map(body.get, _OUTPUT_LIMITS)), 2**31)
    wanted = [("thinking", reply.thinking, "", ""), ("text", reply.text, "", "")]
    for number, call in enumerate(reply.calls):
        text = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
        wanted.append(("call", text, call.id or f"call_{serial}_{number}", call.name))
    room, blocks = limit * CHARS_PER_TOKEN, []
    for kind, text, id, name in wanted:
        if room > 0 and (text or kind == "call"):
            kept = text[:room]
            pieces = [
                kept[n : n + reply.piece_chars] for n in range(0, len(kept), reply.piece_chars)
            ]
            blocks.append(_Block(kind, kept, pieces, id, name))
        room -= len(text)
    written = -(-sum(len(block.text) for block in blocks) // CHARS_PER_TOKEN)
    output = min(limit, written if reply.output_tokens is None else reply.output_tokens)
    prompt = reply.input_tokens or len(request.body) // CHARS_PER_TOKEN
    return _Generated(blocks, room < 0, prompt, reply.cached_tokens, output)


def _openai(made: _Generated, body: Event) -> Iterator[Event | bytes]:
    head: Event = {"id": "scripted", "object": "chat.completion.chunk", "created": 0}
    head["model"] = body["model"]

    def chunk(delta: Event, finish: str | None = None) -> Event:
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant", "content": ""})
    index = 0
    for block in made.blocks:
        if block.kind != "call":
            field = "content" if block.kind == "text" else "reasoning_content"
            yield from (chunk({field: piece}) for piece in block.pieces)
            continue
        opening: Event = {"id": block.id, "type": "function", "function": {"name": block.name}}
        for part in (opening, *({"function": {"arguments": piece}} for piece in block.pieces)):
            yield chunk({"tool_calls": [{"index": index, **part}]})
        index += 1
    yield chunk({}, "length" if made.cut else "tool_calls" if made.has_calls else "stop")
    if body.get("stream_options", {}).get("include_usage"):
        usage = {
            "prompt_tokens": made.prompt,
            "completion_tokens": made.output,
            "total_tokens": made.prompt + made.output,
            "prompt_tokens_details": {"cached_tokens": made.cached},
        }
        yield {**head, "choices": [], "usage": usage}
    yield b"data: [DONE]\n\n"


def _responses(made: _Generated, body: Event) -> Iterator[Event | bytes]:
    head: Event = {"id": "scripted", "object": "response", "created_at": 0, "model": body["model"]}
    yield {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}}
    output: list[Event] = []
    for index, block in enumerate(made.blocks):
        item: Event = {"id": f"item_{len(body['input'])}_{index}"}
        filled: Event
        if block.kind == "call":
            item |= {"type": "function_call", "call_id": block.id, "name": block.name}
            item["arguments"] = ""
            stream, filled = "function_call_arguments", {"arguments": block.text}
        elif block.kind == "text":
            item |= {"type": "message", "role": "assistant", "content": []}
            part = {"type": "output_text", "text": block.text, "annotations": []}
            stream, filled = "output_text", {"content": [part]}
        else:
            item |= {"type": "reasoning", "summary": []}
            summary = {"type": "summary_text", "text": block.text}
            stream, filled = "reasoning_summary_text", {"summary": [summary]}
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        at = {"item_id": item["id"], "output_index": index, "content_index": 0, "summary_index": 0}
        yield from ({"type": f"response.{stream}.delta", **at, "delta": p} for p in block.pieces)
        output.append(item | filled)
        yield {"type": "response.output_item.done", "output_index": index, "item": output[-1]}
    usage = {
        "input_tokens": made.prompt,
        "input_tokens_details": {"cached_tokens": made.cached},
        "output_tokens": made.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": made.prompt + made.output,
    }
    status = "incomplete" if made.cut else "completed"
    why = {"reason": "max_output_tokens"} if made.cut else None
    ending = {"status": status, "incomplete_details": why, "output": output, "usage": usage}
    yield {"type": f"response.{status}", "response": head | ending}


def _anthropic(made: _Generated, body: Event) -> Iterator[Event | bytes]:
    usage = {"input_tokens": made.prompt - made.cached, "cache_read_input_tokens": made.cached}
    message = {"id": "scripted", "type": "message", "role": "assistant", "model": body["model"]}
    message |= {"content": [], "usage": {**usage, "output_tokens": min(1, made.output)}}
    yield {"type": "message_start", "message": message}
    for index, block in enumerate(made.blocks):
        opening: Event
        if block.kind == "call":
            opening = {"type": "tool_use", "id": block.id, "name": block.name, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in block.pieces]
        else:
            opening = {"type": block.kind, block.kind: ""}
            deltas = [{"type": f"{block.kind}_delta", block.kind: p} for p in block.pieces]
        if block.kind == "thinking":
            deltas.append({"type": "signature_delta", "signature": signature_of(block.text)})
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop = "max_tokens" if made.cut else "tool_use" if made.has_calls else "end_turn"
    counts = {"output_tokens": made.output}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": counts}
    yield {"type": "message_stop"}
