"""A scripted reply as a model would generate it: blocks in pieces, cut at the output limit."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from dexter.testing.script import Reply, Request

CHARS_PER_TOKEN = 4


def signature_of(thinking: str) -> str:
    return hashlib.sha256(thinking.encode(errors="surrogatepass")).hexdigest()


@dataclass(frozen=True)
class Block:
    kind: str
    text: str
    pieces: list[str]
    id: str = ""
    name: str = ""

    @property
    def arguments(self) -> dict[str, Any] | None:
        """For servers that parse a call before they send it. None if they could not."""
        try:
            value = json.loads(self.text)
        except ValueError:
            return None
        return value if isinstance(value, dict) else None


@dataclass(frozen=True)
class Generated:
    blocks: list[Block]
    cut: bool
    prompt: int
    cached: int
    output: int
    serial: int
    """The request's number, which makes ids unique."""

    def ending(self, cut: str, with_calls: str, plain: str) -> str:
        """The one of a protocol's stop reasons that applies."""
        has_calls = any(block.kind == "call" for block in self.blocks)
        return cut if self.cut else with_calls if has_calls else plain


def generate(reply: Reply, request: Request, serial: int, limit: int | None) -> Generated:
    limit = limit or 2**31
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
            blocks.append(Block(kind, kept, pieces, id, name))
        room -= len(text)
    written = -(-sum(len(block.text) for block in blocks) // CHARS_PER_TOKEN)
    output = min(limit, written if reply.output_tokens is None else reply.output_tokens)
    sent = len(request.body) // CHARS_PER_TOKEN
    prompt = sent if reply.input_tokens is None else reply.input_tokens
    return Generated(blocks, room < 0, prompt, reply.cached_tokens, output, serial)
