"""The lines of a session file."""

from typing import Any

from msgspec import Struct, field

from dexter.ai.messages import (
    AssistantMessage,
    BaseMessage,
    Image,
    Text,
    Thinking,
    ToolCall,
    ToolResultMessage,
    ToolSpec,
    UserMessage,
)

SESSION_VERSION = 3


class Header(Struct, frozen=True, tag="session", rename="camel", omit_defaults=True):
    version: int
    id: str
    timestamp: str
    cwd: str
    parent_session: str | None = None


class ToolName(Struct, frozen=True):
    name: str


class SystemMessage(BaseMessage, frozen=True, tag="system"):
    """The system prompt and tool list, or a later change to them."""

    content: str | tuple[Text, ...]
    sections: dict[str, str | None] = field(default_factory=dict)
    """None removes a section."""
    tools_added: tuple[ToolSpec, ...] = ()
    tools_removed: tuple[ToolName, ...] = ()


class CustomMessage(BaseMessage, frozen=True, tag="custom"):
    """Words of the harness or an extension. The model sees them as the user's."""

    custom_type: str
    content: str | tuple[Text | Image, ...]
    display: bool
    details: Any = None


class BashExecutionMessage(BaseMessage, frozen=True, tag="bashExecution"):
    """A command that the user ran."""

    command: str
    output: str
    cancelled: bool
    truncated: bool
    exit_code: int | None = None
    exclude_from_context: bool = False


AnyMessage = (
    SystemMessage
    | UserMessage
    | AssistantMessage
    | ToolResultMessage
    | CustomMessage
    | BashExecutionMessage
)


class Entry(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """A node of the tree. By itself it stands for a kind that we keep but do not interpret."""

    id: str = ""
    parent_id: str | None = ""
    timestamp: str = ""


class MessageEntry(Entry, frozen=True, tag="message"):
    message: AnyMessage


class ModelChange(Entry, frozen=True, tag="model_change"):
    provider: str
    model_id: str


class ThinkingLevelChange(Entry, frozen=True, tag="thinking_level_change"):
    thinking_level: str


class Compaction(Entry, frozen=True, tag="compaction"):
    summary: str
    first_kept_entry_id: str
    """Its own id if nothing is kept."""
    tokens_before: int
    system_message: SystemMessage | None = None
    details: Any = None


class Replacement(Struct, frozen=True):
    content: str | tuple[Text | Image | Thinking | ToolCall, ...]


class ContextEdit(Entry, frozen=True, tag="context_edit"):
    """Changes what later requests show of an earlier message. None leaves it out."""

    target_id: str
    replacement: Replacement | None


class BranchSummary(Entry, frozen=True, tag="branch_summary"):
    summary: str
    from_id: str | None = None


class SessionInfo(Entry, frozen=True, tag="session_info"):
    name: str | None = None


class Label(Entry, frozen=True, tag="label"):
    """A bookmark on another entry. None removes it."""

    target_id: str = ""
    label: str | None = None


class Custom(Entry, frozen=True, tag="custom"):
    """State that the model does not see."""

    custom_type: str
    data: Any = None


class CustomMessageEntry(Entry, frozen=True, tag="custom_message"):
    custom_type: str
    content: str | tuple[Text | Image, ...]
    display: bool
    details: Any = None


KnownEntry = (
    MessageEntry
    | ModelChange
    | ThinkingLevelChange
    | Compaction
    | ContextEdit
    | BranchSummary
    | SessionInfo
    | Label
    | Custom
    | CustomMessageEntry
)

# `Custom` entries of our own: the two repairs that a server can ask for.
THINKING_DROPPED = "dexter.thinking-dropped"
THINKING_PAUSED = "dexter.thinking-paused"
LANE = "dexter.lane"
"""A `Custom` entry that names the router's lane for the turns from here on."""
CACHE_MISS = "dexter.cache-miss"
"""A `Custom` entry that follows a turn which paid again for what had been cached."""
MOVED = "dexter.moved"
"""A `Custom` entry that only makes its parent the point from which the session goes on."""
