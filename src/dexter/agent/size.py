"""Estimating how much of the window a prompt takes."""

from dexter.ai.messages import (
    AssistantMessage,
    Image,
    Message,
    Text,
    Thinking,
    ToolCall,
    blocks_of,
)
from dexter.ai.model import Model
from dexter.ai.prompt import Prompt
from dexter.system import jsontext
from dexter.system.text import byte_length

BYTES_PER_TOKEN = 4
IMAGE_TOKENS = 1600
MESSAGE_TOKENS = 4


def text_tokens(text: str) -> int:
    return -(-byte_length(text) // BYTES_PER_TOKEN)


def message_tokens(message: Message) -> int:
    if isinstance(message, AssistantMessage) and not message.usable:
        return 0
    total = MESSAGE_TOKENS
    for block in blocks_of(message):
        match block:
            case Text():
                total += text_tokens(block.text)
            case Thinking():
                total += text_tokens(block.thinking)
            case ToolCall():
                total += MESSAGE_TOKENS + len(jsontext.encode(block.arguments)) // BYTES_PER_TOKEN
            case Image():
                total += IMAGE_TOKENS
    return total


def preamble_tokens(prompt: Prompt) -> int:
    return text_tokens(prompt.system) + len(jsontext.encode(prompt.tools)) // BYTES_PER_TOKEN


def prompt_tokens(prompt: Prompt, counted_by: Model | None = None) -> int:
    """The last count that still holds, plus an estimate for what came after it."""
    total = 0
    for index in reversed(range(len(prompt.messages))):
        message = prompt.messages[index]
        if (
            index >= prompt.rewritten
            and isinstance(message, AssistantMessage)
            and message.usable
            and message.usage.prompt
            and (counted_by is None or counted_by.wrote(message))
        ):
            return total + message.usage.prompt + message.usage.output
        total += message_tokens(message)
    return total + preamble_tokens(prompt)
