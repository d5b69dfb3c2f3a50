"""What is sent to a model, and the rules that make any history acceptable to any server."""

import hashlib
from collections.abc import Sequence
from typing import Literal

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
from dexter.system.patterns import lazy

INTERRUPTED = "The call was interrupted and may have partly run. Check before you repeat it."
NO_OUTPUT = "(no output)"
_NO_IMAGES = "(an image, left out because this model reads only text)"
_NOTHING_SAID = "(continue)"
_MAX_ID_CHARS = 40
_PLAIN_ID = lazy(rf"[A-Za-z0-9_-]{{1,{_MAX_ID_CHARS}}}")
_NINE_ID = lazy(r"[A-Za-z0-9]{9}")
CallIds = Literal["any", "nine-alphanumerics", "paired"]
"""A `paired` id is `CALL|ITEM`, as pi stores the two ids of a call in OpenAI's Responses."""
_BAD_IN_NAME = lazy(r"[^A-Za-z0-9_-]")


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
    def calls(self) -> list[ToolCall]:
        return [block for block in self.reply if isinstance(block, ToolCall)]

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.reply if isinstance(block, Text))

    @property
    def thoughts(self) -> list[Thinking]:
        return [block for block in self.reply if isinstance(block, Thinking)]

    @property
    def shown(self) -> list[Image]:
        """The images in the results."""
        return [b for result in self.results for b in result.content if isinstance(b, Image)]

    @property
    def images(self) -> list[Image]:
        return [*self.shown, *(block for block in self.said if isinstance(block, Image))]


def opens_exchange(message: Message) -> bool:
    return isinstance(message, AssistantMessage) and message.usable


def split_id(call_id: str) -> tuple[str, str]:
    """The id that pairs a call with its result, and that of the item, if there is one."""
    call, _, item = call_id.partition("|")
    return call, item


def exchange(
    prompt: Prompt, start: int, end: int, model: Model, ids: CallIds, taken: set[str]
) -> Exchange:
    """Normalise `prompt.messages[start:end]`. The call ids that it uses are added to `taken`."""
    messages = prompt.messages[start:end]
    reply: list[Text | Thinking | ToolCall] = []
    results = []
    if messages and isinstance(first := messages[0], AssistantMessage) and first.usable:
        answers = [message for message in messages if isinstance(message, ToolResultMessage)]
        own = model.wrote(first)
        signatures_hold = own and start >= prompt.rewritten
        for block in first.content:
            if isinstance(block, ToolCall):
                call_id, item = split_id(block.id)
                wire_id = _take_id(call_id, ids, model, taken)
                if item and signatures_hold and ids == "paired":
                    wire_id += f"|{item}"
                name = _BAD_IN_NAME.sub("_", block.name)[:64] or "unnamed"
                signature = block.thought_signature if signatures_hold else ""
                reply.append(ToolCall(wire_id, name, block.arguments, None, signature))
                result = _take_answer(block, answers)
                content = _visible(result.content, model) or (Text(NO_OUTPUT),)
                results.append(
                    replace(result, tool_call_id=wire_id, tool_name=name, content=content)
                )
            elif isinstance(block, Thinking):
                if signatures_hold or (own and block.thinking_signature in REASONING_FIELDS):
                    reply.append(block)
            elif text := _replayed(block, own, signatures_hold):
                reply.append(text)
    spoken = [
        b for message in messages if isinstance(message, UserMessage) for b in blocks_of(message)
    ]
    said = _visible(spoken, model) or (() if results else (Text(_NOTHING_SAID),))
    return Exchange(tuple(reply), tuple(results), said)


def _replayed(block: Text, own: bool, signatures_hold: bool) -> Text | None:
    """A signature in JSON only labels the text, so it outlives a rewrite. Any other seals the
    thinking behind it, and goes back even without text."""
    label = block.text_signature.startswith("{")
    signature = block.text_signature if (own if label else signatures_hold) else ""
    return Text(block.text, signature) if block.text.strip() or (signature and not label) else None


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


def _take_id(call_id: str, ids: CallIds, model: Model, taken: set[str]) -> str:
    """An id that this server accepts and this prompt has not used. Cutting one could collide."""
    nine = "nine-alphanumerics" in (ids, model.compat.tool_call_id_format)
    allowed = _NINE_ID if nine else _PLAIN_ID
    while not allowed.fullmatch(call_id) or call_id in taken:
        digest = hashlib.sha256(f"{len(taken)} {call_id}".encode()).hexdigest()
        call_id = digest[:9] if nine else f"call_{digest[:24]}"
    taken.add(call_id)
    return call_id
