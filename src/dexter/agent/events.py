"""What a running agent reports. Encoded as JSON, these are pi 1.10's events, plus `notice`."""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

from dexter.agent.session.entries import AnyMessage
from dexter.ai.messages import AssistantMessage, Image, Text, ToolResultMessage, Usage
from dexter.ai.reply import Delta
from dexter.system.jsontext import JsonObject

Status = Literal["done", "failed", "limit", "aborted"]
CompactionReason = Literal["manual", "threshold", "overflow"]


class Event(Struct, frozen=True, tag_field="type", rename="camel", omit_defaults=True):
    @property
    def type(self) -> str:
        """The event's name in JSON mode."""
        return str(self.__struct_config__.tag)


Listener = Callable[[Event], None]


class AgentStart(Event, frozen=True, tag="agent_start"):
    pass


class AgentEnd(Event, frozen=True, tag="agent_end"):
    messages: list[AnyMessage]
    will_retry: bool


class AgentSettled(Event, frozen=True, tag="agent_settled"):
    """The last event of a prompt."""

    aborted: bool
    status: Status
    error: str | None = None
    output: Any = None
    """The submitted value, when there is an output schema."""


class TurnStart(Event, frozen=True, tag="turn_start"):
    pass


class TurnEnd(Event, frozen=True, tag="turn_end"):
    message: AssistantMessage
    tool_results: list[ToolResultMessage]


class MessageStart(Event, frozen=True, tag="message_start"):
    message: AnyMessage


class MessageUpdate(Event, frozen=True, tag="message_update"):
    usage: Usage
    assistant_message_event: Delta


class MessageEnd(Event, frozen=True, tag="message_end"):
    message: AnyMessage


class ToolContent(Struct, frozen=True, omit_defaults=True):
    content: tuple[Text | Image, ...]
    details: Any = None


class ToolExecutionStart(Event, frozen=True, tag="tool_execution_start"):
    tool_call_id: str
    tool_name: str
    args: JsonObject


class ToolExecutionUpdate(Event, frozen=True, tag="tool_execution_update"):
    tool_call_id: str
    tool_name: str
    args: JsonObject
    partial_result: ToolContent
    """Replaces the previous one."""


class ToolExecutionEnd(Event, frozen=True, tag="tool_execution_end"):
    tool_call_id: str
    tool_name: str
    result: ToolContent
    is_error: bool
    duration_ms: int


class AutoRetryStart(Event, frozen=True, tag="auto_retry_start"):
    attempt: int
    max_attempts: int
    delay_ms: int
    error_message: str


class AutoRetryEnd(Event, frozen=True, tag="auto_retry_end"):
    success: bool
    attempt: int
    final_error: str | None = None


class CompactionStart(Event, frozen=True, tag="compaction_start"):
    reason: CompactionReason


class CompactionResult(Struct, frozen=True, rename="camel"):
    summary: str
    """Empty if masking old tool output was enough."""
    first_kept_entry_id: str
    tokens_before: int
    estimated_tokens_after: int
    details: JsonObject


class CompactionEnd(Event, frozen=True, tag="compaction_end"):
    reason: CompactionReason
    aborted: bool
    will_retry: bool
    result: CompactionResult | None = None
    error_message: str | None = None


class Notice(Event, frozen=True, tag="notice"):
    """Something that the user should know. JSON mode writes it to stderr."""

    message: str
    level: Literal["info", "warning"] = "warning"
