"""The messages of a conversation, and their blocks."""

from dexter.agent.session.entries import CustomMessage, SystemMessage
from dexter.ai.messages import (
    AssistantMessage,
    Image,
    Message,
    Text,
    Thinking,
    ToolCall,
    ToolResultMessage,
    Usage,
    UserMessage,
)

__all__ = [
    "AssistantMessage",
    "CustomMessage",
    "Image",
    "Message",
    "SystemMessage",
    "Text",
    "Thinking",
    "ToolCall",
    "ToolResultMessage",
    "Usage",
    "UserMessage",
]
