"""Assembling one assistant message from the pieces of a stream."""

import os
from collections.abc import Callable, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from dexter.ai.failures import Fault, ModelError
from dexter.ai.messages import AssistantMessage, StopReason, Text, Thinking, ToolCall, Usage
from dexter.ai.model import Model
from dexter.system import jsontext
from dexter.system.clock import epoch_ms
from dexter.system.jsontext import JsonObject
from dexter.system.text import well_formed

Kind = Literal["text", "thinking", "toolcall"]
MAX_REPEATED_CALLS = 8
"""In a row, within one reply. A model that goes in circles would do so up to its output limit."""
CIRCLED = "dexter_repeated_calls"
"""The raw stop reason of a reply that we cut off for that."""


class Circling(Exception):
    """The reply keeps repeating its calls."""


class Delta(Struct, frozen=True, rename="camel", omit_defaults=True):
    """One step of a streaming reply."""

    type: str
    """`text`, `thinking` or `toolcall`, then `_start`, `_delta` or `_end`."""
    content_index: int
    delta: str | None = None
    content: str | None = None
    """The whole text, at the end of a text or thinking block."""
    id: str | None = None
    tool_name: str | None = None
    tool_call: ToolCall | None = None


class Part(Struct, eq=False):
    """A block that is still growing."""

    kind: Kind
    index: int
    id: str = ""
    name: str = ""
    signature: str = ""
    redacted: bool = False
    pieces: list[str] = []
    held: str = ""
    """The first half of a surrogate pair, kept from listeners until the second arrives."""
    block: Text | Thinking | ToolCall | None = None
    """Set when the part is closed."""


class Reply:
    """A protocol's decoder writes here; the listener hears of each step."""

    def __init__(self, model: Model, listener: Callable[[Delta], None]) -> None:
        self.model = model
        self.parts: list[Part] = []
        self.usage = Usage()
        self.usage_final = False
        self.reported_cost: float | None = None
        self.stop_reason: StopReason | None = None
        self.raw_stop_reason: str | None = None
        self.billing: Literal["none", "open", "ended"] = "none"
        """`open` while the server may be generating, `ended` once it has said that it stopped."""
        self.received_bytes = 0
        self.http: tuple[int, Mapping[str, str]] | None = None
        """The response's status and headers, once it has ended."""
        self.may_circle = False
        """For a reply that is another program's to judge."""
        self._listener = listener
        self._ids: set[str] = set()
        self._started = epoch_ms()
        self._calls: set[tuple[str, str]] = set()
        self._repeats: list[Part] = []
        self._prose: Part | None = None

    def open(self, kind: Kind, id: str = "", name: str = "") -> Part:
        """Raises `Circling`."""
        if self.parts and self.parts[-1].kind == "toolcall" and not self.may_circle:
            self._count_repeat(self.parts[-1])
        if kind == "toolcall" and (not id or id in self._ids):
            id = f"call_{os.urandom(12).hex()}"
        self._ids.add(id)
        part = Part(kind, len(self.parts), well_formed(id), well_formed(name))
        self.parts.append(part)
        named = kind == "toolcall"
        self._listener(
            Delta(f"{kind}_start", part.index, id=part.id, tool_name=part.name)
            if named
            else Delta(f"{kind}_start", part.index)
        )
        return part

    def add(self, part: Part, piece: str) -> None:
        if not piece:
            return
        shown, part.held = part.held + piece, ""
        part.pieces.append(piece)
        self.received_bytes += len(piece.encode(errors="surrogatepass"))
        if "\ud800" <= shown[-1] <= "\udbff":
            shown, part.held = shown[:-1], shown[-1]
        if shown:
            self._listener(Delta(f"{part.kind}_delta", part.index, well_formed(shown)))

    def say(self, kind: Kind, piece: str) -> Part:
        """For protocols that mark no blocks: pieces of one kind in a row are one block."""
        if self._prose is None or self._prose.kind != kind:
            self.end_prose()
            self._prose = self.open(kind)
        self.add(self._prose, piece)
        return self._prose

    def end_prose(self) -> None:
        if self._prose:
            self.close(self._prose)
            self._prose = None

    def add_call(self, id: str, name: str, arguments: object) -> Part:
        """A call that arrives whole. Its part stays open."""
        self.end_prose()
        part = self.open("toolcall", id, name)
        self.add(part, jsontext.dumps(arguments or {}))
        return part

    def correct(self, part: Part, whole: str) -> None:
        """A block's last event may repeat its text, and is trusted over the pieces."""
        streamed = "".join(part.pieces)
        if whole.startswith(streamed):
            self.add(part, whole[len(streamed) :])
        elif whole:
            part.pieces = [whole]

    def sign(self, part: Part, signature: str) -> None:
        """Also a part that is closed."""
        part.signature = well_formed(signature)
        part.block = part.block and self._block(part)

    def stop(self, reason: object, cut: tuple[str, ...]) -> None:
        """`cut` holds the server's reasons for a reply that reached its limit."""
        self.raw_stop_reason = str(reason)
        self.stop_reason = "length" if reason in cut else "stop"

    def check_stop(self, failed: Mapping[str, Fault]) -> None:
        """Raises `ModelError` if the server's reason for stopping is one of these."""
        if (reason := self.raw_stop_reason) and reason in failed:
            self.billing = "ended"
            raise ModelError(f"The reply ended with the reason {reason!r}", failed[reason])

    def end_block(self, part: Part) -> None:
        """Only the stop reason tells a call without arguments from one cut before them."""
        if part.pieces or part.kind != "toolcall":
            self.close(part)

    def close(self, part: Part) -> None:
        if part.block is not None:
            return
        block = part.block = self._block(part)
        end = Delta(f"{part.kind}_end", part.index)
        if isinstance(block, ToolCall):
            self._listener(replace(end, tool_call=block))
        else:
            self._listener(replace(end, content=well_formed("".join(part.pieces))))

    def finish(self) -> None:
        """Close what is open and decide the stop reason from the calls received."""
        for part in self.parts:
            self.close(part)
        if self.stop_reason != "length":
            has_calls = any(part.kind == "toolcall" for part in self.parts)
            self.stop_reason = "toolUse" if has_calls else "stop"

    def message(self, stop_reason: StopReason, error: str | None = None) -> AssistantMessage:
        return AssistantMessage(
            content=tuple(part.block or self._block(part) for part in self.parts),
            api=self.model.api,
            provider=self.model.provider,
            model=self.model.id,
            usage=self.usage,
            stop_reason=stop_reason,
            error_message=error,
            raw_stop_reason=self.raw_stop_reason and well_formed(self.raw_stop_reason),
            timestamp=self._started,
        )

    def _count_repeat(self, part: Part) -> None:
        call = part.name, "".join(part.pieces)
        again = call in self._calls and parse_arguments(call[1]) is not None
        self._repeats = [*self._repeats, part] if again else []
        self._calls.add(call)
        if len(self._repeats) >= MAX_REPEATED_CALLS:
            # They must not run, and in the history they would teach the model to go on so.
            self.parts = [kept for kept in self.parts if kept not in self._repeats]
            raise Circling

    def _block(self, part: Part) -> Text | Thinking | ToolCall:
        text = "".join(part.pieces)
        match part.kind:
            case "text":
                return Text(well_formed(text), part.signature)
            case "thinking":
                joined = text.encode("utf-16-le", "surrogatepass").decode(
                    "utf-16-le", "surrogatepass" if _is_signed(part) else "replace"
                )
                return Thinking(joined, part.signature, part.redacted)
            case "toolcall":
                cut_before_arguments = self.stop_reason == "length" and part is self.parts[-1]
                arguments = parse_arguments(text if cut_before_arguments else text.strip() or "{}")
                invalid = well_formed(text) if arguments is None else None
                return ToolCall(part.id, part.name, arguments or {}, invalid, part.signature)


REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
"""Where chat-completions servers put thinking. The field's name stands in for a signature."""

MAX_ARGUMENT_DEPTH = 64


def token_count(counts: JsonObject | None, name: str) -> int:
    """A count from a server's usage. A negative one would pay money back into the ledger."""
    return max(0, int((counts or {}).get(name) or 0))


def _is_signed(part: Part) -> bool:
    return part.signature not in ("", *REASONING_FIELDS)


def parse_arguments(text: str) -> JsonObject | None:
    """The arguments, or None unless the text is one whole JSON object. Nothing is closed up."""
    try:
        value = jsontext.loads(text)
        if isinstance(value, str):  # encoded twice
            value = jsontext.loads(value.strip() or "{}")
    except ValueError:
        return None
    if value is None:
        return {}
    return value if isinstance(value, dict) and _fits(value, MAX_ARGUMENT_DEPTH) else None


def _fits(value: object, depth: int) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    return not isinstance(value, list) or (depth > 0 and all(_fits(v, depth - 1) for v in value))
