"""A scripted reply as the events of each protocol."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dexter.testing.script import Reply, Request

CHARS_PER_TOKEN = 4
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
    generated = _generate(reply, request, serial)
    speak = _anthropic if request.api == "anthropic-messages" else _openai
    return speak(generated, request.json)


def _generate(reply: Reply, request: Request, serial: int) -> _Generated:
    body = request.json
    limit = body.get("max_tokens") or body.get("max_completion_tokens") or 2**31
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
