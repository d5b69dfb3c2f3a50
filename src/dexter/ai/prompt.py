"""What is sent to a model, and the rules that make any history acceptable to any server."""

import hashlib
import re
from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from dexter.ai.messages import (
    AssistantMessage,
    Block,
    Image,
    Message,
    Text,
    Thinking,
    ToolCall,
    ToolResultMessage,
    ToolSpec,
    UserMessage,
    blocks_of,
)
from dexter.ai.model import Model
from dexter.ai.reply import REASONING_FIELDS

INTERRUPTED = "The call was interrupted and may have partly run. Check before you repeat it."
NO_OUTPUT = "(no output)"
_NO_IMAGES = "(an image, left out because this model reads only text)"
_NOTHING_SAID = "(continue)"
_MAX_ID_CHARS = 40
_PLAIN_ID = re.compile(rf"[A-Za-z0-9_-]{{1,{_MAX_ID_CHARS}}}")
_NINE_ID = re.compile(r"[A-Za-z0-9]{9}")
_BAD_IN_NAME = re.compile(r"[^A-Za-z0-9_-]")


class Prompt(Struct, frozen=True):
    system: str
    tools: tuple[ToolSpec, ...]
    messages: list[Message]
    """While this is the same list, it only grows. A changed history is a new list."""
    rewritten: int = 0
    """Messages before this index were written under another prefix, so their signatures and token
    counts are void."""


class Exchange(Struct, frozen=True):
    """A reply and all that answers it. The first exchange of a prompt has no reply."""

    reply: tuple[Text | Thinking | ToolCall, ...]
    results: tuple[ToolResultMessage, ...]
    """One for each call, in the calls' order."""
    said: tuple[Text | Image, ...]
    """What the user's side added. Never empty if `results` is."""

    @property
    def images(self) -> list[Image]:
        blocks = [*(block for result in self.results for block in result.content), *self.said]
        return [block for block in blocks if isinstance(block, Image)]


def opens_exchange(message: Message) -> bool:
    return isinstance(message, AssistantMessage) and message.usable


def exchange(prompt: Prompt, start: int, end: int, model: Model, taken: set[str]) -> Exchange:
    """Normalise `prompt.messages[start:end]`. The call ids that it uses are added to `taken`."""
    messages = prompt.messages[start:end]
    reply: list[Text | Thinking | ToolCall] = []
    results = []
    if messages and isinstance(first := messages[0], AssistantMessage) and first.usable:
        answers = [message for message in messages if isinstance(message, ToolResultMessage)]
        for block in first.content:
            if isinstance(block, ToolCall):
                wire_id = _wire_id(block.id, model, taken)
                taken.add(wire_id)
                name = _BAD_IN_NAME.sub("_", block.name)[:64] or "unnamed"
                reply.append(ToolCall(wire_id, name, block.arguments))
                result = _take_answer(block, answers)
                content = _visible(result.content, model) or (Text(NO_OUTPUT),)
                results.append(
                    replace(result, tool_call_id=wire_id, tool_name=name, content=content)
                )
            elif isinstance(block, Thinking):
                unsigned = block.thinking_signature in REASONING_FIELDS
                if model.wrote(first) and (unsigned or start >= prompt.rewritten):
                    reply.append(block)
            elif block.text.strip():
                reply.append(block)
    spoken = [
        b for message in messages if isinstance(message, UserMessage) for b in blocks_of(message)
    ]
    said = _visible(spoken, model) or (() if results else (Text(_NOTHING_SAID),))
    return Exchange(tuple(reply), tuple(results), said)


def _take_answer(call: ToolCall, answers: list[ToolResultMessage]) -> ToolResultMessage:
    for place, answer in enumerate(answers):
        if answer.tool_call_id == call.id:
            return answers.pop(place)
    return ToolResultMessage(call.id, call.name, (Text(INTERRUPTED),), is_error=True)


def _visible(blocks: Sequence[Block], model: Model) -> tuple[Text | Image, ...]:
    return tuple(
        Text(_NO_IMAGES) if isinstance(block, Image) and "image" not in model.input else block
        for block in blocks
        if isinstance(block, Image) or (isinstance(block, Text) and block.text.strip())
    )


def _wire_id(call_id: str, model: Model, taken: Collection[str]) -> str:
    """An id that this server accepts and this prompt has not used. Cutting one could collide."""
    nine = model.compat.tool_call_id_format == "nine-alphanumerics"
    allowed = _NINE_ID if nine else _PLAIN_ID
    while not allowed.fullmatch(call_id) or call_id in taken:
        digest = hashlib.sha256(f"{len(taken)} {call_id}".encode()).hexdigest()
        call_id = digest[:9] if nine else f"call_{digest[:24]}"
    return call_id
