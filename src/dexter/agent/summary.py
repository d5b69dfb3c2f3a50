"""Writing what replaces old messages: the user's own words, and a model's notes."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from dexter.agent import size, skill_text
from dexter.agent.conversation import Conversation
from dexter.agent.session.entries import ContextEdit, Entry, MessageEntry
from dexter.agent.session.view import edited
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
from dexter.system.patterns import lazy
from dexter.system.text import well_formed

_EXCERPT_CHARS = 2000
_MIN_PIECE_BYTES = 1024
_REFUSAL = lazy(
    r"\W*(sorry|i apologi[sz]e|i(.m| am) (sorry|unable|not able)|i can(not|.t)|i won.t)\b",
    re.IGNORECASE,
)


class SummaryFailed(DexterError):
    pass


def is_users(entry: Entry) -> bool:
    """Whether the user wrote it. Other entries reach the model in the user's role too."""
    return isinstance(entry, MessageEntry) and isinstance(entry.message, UserMessage)


def users_words(branch: Sequence[Entry], end_id: str, budget: float) -> tuple[str, int]:
    """The user's messages before `end_id`, quoted within `budget` tokens, and how many of them
    are not whole.

    Short ones come first, since rules such as "do not push" are short. One that is too long keeps
    its two ends, where the request stands beside pasted or piped material.
    """
    edits = {entry.target_id: entry for entry in branch if isinstance(entry, ContextEdit)}
    said = []
    for entry in takewhile(lambda entry: entry.id != end_id, branch):
        if isinstance(entry, MessageEntry) and isinstance(entry.message, UserMessage):
            message = edited(entry.message, edits.get(entry.id))
            if message and (text := text_of(blocks_of(message))):
                said.append(skill_text.folded(text))
    kept: dict[int, str] = {}
    for index in sorted(range(len(said)), key=lambda n: (len(said[n]), -n)):
        for form in (said[index], _excerpt(said[index])):
            if (tokens := size.text_tokens(form) + size.MESSAGE_TOKENS) <= budget:
                kept[index], budget = form, budget - tokens
                break
    quoted = "".join(f"<user>\n{kept[index]}\n</user>\n" for index in sorted(kept))
    return quoted, sum(kept.get(index) != text for index, text in enumerate(said))


async def summarise(
    conversation: Conversation, messages: Sequence[Message], earlier: str, focus: str, window: float
) -> str:
    """Fold the messages into the earlier notes, in as many requests as `window` tokens demand."""
    system = (Path(__file__).with_name("prompts") / "summary.md").read_text("utf-8")
    if focus:
        system += f"\nThe user asks you to attend to this: {well_formed(focus)}"
    text = "\n\n".join(part for message in messages for part in _flatten(message)).encode()
    notes, done = earlier, 0
    # Half of the window, which leaves room for the notes, old and new.
    piece_bytes = max(int(window * size.BYTES_PER_TOKEN / 2), _MIN_PIECE_BYTES)
    while done < len(text):
        piece = text[done : done + piece_bytes].decode(errors="ignore")
        material = f"<earlier_notes>\n{notes}\n</earlier_notes>\n\n" if notes else ""
        material += f"<transcript>\n{piece}\n</transcript>\n\nWrite the notes."
        try:
            reply = await conversation.ask_aside(Prompt(system, (), [UserMessage(material)]))
        except ModelError as error:
            piece_bytes = min(piece_bytes, len(text) - done) // 2
            if error.fault in (Fault.OVERFLOW, Fault.TOO_LARGE) and piece_bytes >= _MIN_PIECE_BYTES:
                continue
            raise SummaryFailed(f"the summary request failed ({error})") from error
        notes, done = _checked(reply), done + len(piece.encode())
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
