"""The conversation, in the shape of pi's version 3 sessions."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct, field

from dexter.system.clock import epoch_ms
from dexter.system.jsontext import JsonObject

StopReason = Literal["pending", "stop", "length", "toolUse", "error", "aborted", "deferred"]


class _Block(Struct, frozen=True, tag_field="type", rename="camel", omit_defaults=True):
    pass


class Text(_Block, frozen=True, tag="text"):
    text: str
    text_signature: str = ""
    """What the model that wrote it wants back with it."""


class Image(_Block, frozen=True, tag="image"):
    data: str
    """Base64."""
    mime_type: str


class Thinking(_Block, frozen=True, tag="thinking"):
    thinking: str
    thinking_signature: str = ""
    """What the model that wrote it needs to take it back. Opaque to everyone else."""
    redacted: bool = False


class ToolCall(_Block, frozen=True, tag="toolCall"):
    id: str
    name: str
    arguments: JsonObject
    invalid_arguments: str | None = None
    """The text received, if it was not a whole JSON object. Such a call is never run."""
    thought_signature: str = ""
    """What the model that wrote it wants back with it."""


class Cost(Struct, frozen=True, rename="camel"):
    """US dollars."""

    input: float = 0
    output: float = 0
    cache_read: float = 0
    cache_write: float = 0
    total: float = 0
    unknown: bool = False
    """The model has no price, so the zeros beside this mean nothing."""


class Usage(Struct, frozen=True, rename="camel"):
    """Tokens of one request. The first four counts are disjoint."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = field(default=0, name="cacheWrite1h")
    """The part of `cache_write` that is kept for an hour."""
    reasoning: int = 0
    """The part of `output` that was thinking."""
    total_tokens: int = 0
    cost: Cost = Cost()
    estimated: bool = False
    """The server did not report these counts in full."""

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


class ToolSpec(Struct, frozen=True):
    """A tool as the model is told of it."""

    name: str
    description: str = ""
    parameters: JsonObject = {}


class BaseMessage(
    Struct, frozen=True, kw_only=True, tag_field="role", rename="camel", omit_defaults=True
):
    timestamp: int = field(default_factory=epoch_ms)


class UserMessage(BaseMessage, frozen=True, tag="user"):
    content: str | tuple[Text | Image, ...]


class AssistantMessage(BaseMessage, frozen=True, tag="assistant"):
    content: tuple[Text | Thinking | ToolCall, ...]
    api: str
    provider: str
    model: str
    usage: Usage
    stop_reason: StopReason
    error_message: str | None = None
    raw_stop_reason: str | None = None
    thinking_level: str | None = None
    """That of the request, where the session's own level does not tell it."""

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.content if isinstance(block, Text))

    @property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.content if isinstance(block, ToolCall)]

    @property
    def usable(self) -> bool:
        """Whether later requests replay it. Servers reject failed and empty replies."""
        finished = self.stop_reason in ("stop", "length", "toolUse")
        return finished and bool(self.calls or self.text.strip())


class ToolResultMessage(BaseMessage, frozen=True, tag="toolResult"):
    tool_call_id: str
    tool_name: str
    content: tuple[Text | Image, ...]
    is_error: bool
    details: Any = None
    """For front ends and extensions. The model does not see it."""


Message = UserMessage | AssistantMessage | ToolResultMessage
Block = Text | Image | Thinking | ToolCall


def blocks_of(message: Message) -> tuple[Block, ...]:
    return (Text(message.content),) if isinstance(message.content, str) else message.content


def text_of(blocks: str | Iterable[Block]) -> str:
    if isinstance(blocks, str):
        return blocks
    return "\n\n".join(block.text for block in blocks if isinstance(block, Text))
