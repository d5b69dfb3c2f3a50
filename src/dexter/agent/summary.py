"""Writing the notes that replace old messages."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from dexter.agent import size
from dexter.agent.conversation import Conversation
from dexter.ai.failures import Fault, ModelError
from dexter.ai.messages import (
    AssistantMessage,
    Image,
    Message,
    Text,
    ToolResultMessage,
    UserMessage,
    blocks_of,
    text_of,
)
from dexter.ai.prompt import Prompt
from dexter.system import jsontext
from dexter.system.errors import DexterError

_EXCERPT_CHARS = 2000
_MIN_PIECE_BYTES = 1024
_REFUSAL = re.compile(
    r"\W*(sorry|i(.m| am) (sorry|unable)|i can(not|.t)|i won.t)\b",
    re.IGNORECASE,
)


class SummaryFailed(DexterError):
    pass


async def summarise(
    conversation: Conversation, messages: Sequence[Message], earlier: str, focus: str
) -> str:
    """Fold the messages into the earlier notes, in as many requests as the window demands."""
    system = (Path(__file__).with_name("prompts") / "summary.md").read_text("utf-8")
    if focus:
        system += f"\nThe user asks you to attend to this: {focus}"
    rest = "\n\n".join(part for message in messages for part in _flatten(message)).encode()
    notes = earlier
    # Half of the window, which leaves room for the notes, old and new.
    piece_bytes = conversation.model.context_window * size.BYTES_PER_TOKEN // 2
    while rest:
        piece = rest[:piece_bytes].decode(errors="ignore")
        material = f"<earlier_notes>\n{notes}\n</earlier_notes>\n\n" if notes else ""
        material += f"<transcript>\n{piece}\n</transcript>\n\nWrite the notes."
        try:
            reply = await conversation.ask_aside(Prompt(system, (), [UserMessage(material)]))
        except ModelError as error:
            piece_bytes = min(piece_bytes, len(rest)) // 2
            if error.fault in (Fault.OVERFLOW, Fault.TOO_LARGE) and piece_bytes >= _MIN_PIECE_BYTES:
                continue
            raise SummaryFailed(f"the summary request failed ({error})") from error
        notes, rest = _checked(reply), rest[len(piece.encode()) :]
    return notes


def _checked(reply: AssistantMessage) -> str:
    notes = reply.text.strip()
    if reply.stop_reason == "length":
        raise SummaryFailed("the summary was cut off")
    if not notes or reply.calls:
        raise SummaryFailed("the model wrote no summary")
    if _REFUSAL.match(notes):
        raise SummaryFailed("the model refused to summarise")
    return notes


def _flatten(message: Message) -> Iterator[str]:
    """Plain text, since servers disagree on a history that has calls when no tools are sent."""
    blocks = blocks_of(message)
    text = text_of(Text("(image)") if isinstance(block, Image) else block for block in blocks)
    match message:
        case UserMessage():
            yield f"[user]\n{text}"
        case ToolResultMessage():
            yield f"[{'error' if message.is_error else 'result'}]\n{_excerpt(text)}"
        case AssistantMessage():
            if message.usable:
                if text:
                    yield f"[agent]\n{text}"
                for call in message.calls:
                    yield f"[call {call.name}]\n{_excerpt(jsontext.dumps(call.arguments))}"


def _excerpt(text: str) -> str:
    half = _EXCERPT_CHARS // 2
    return text if len(text) <= _EXCERPT_CHARS else f"{text[:half]}\n[…]\n{text[-half:]}"
