"""The points at which an extension can change the flow, for `api.on`."""

from dexter.agent.hooks import (
    BeforeAgentEnd,
    BeforeAgentStart,
    BeforeCompact,
    BeforeProviderRequest,
    Context,
    Hook,
    Input,
    SessionShutdown,
    SessionStart,
    ToolCall,
    ToolResult,
)

__all__ = [
    "BeforeAgentEnd",
    "BeforeAgentStart",
    "BeforeCompact",
    "BeforeProviderRequest",
    "Context",
    "Hook",
    "Input",
    "SessionShutdown",
    "SessionStart",
    "ToolCall",
    "ToolResult",
]
