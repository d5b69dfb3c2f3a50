"""pi's events whose handlers can change something, each as a hook of ours."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from msgspec import convert

from dexter.agent import hooks
from dexter.agent.session.entries import (
    Compaction,
    CustomMessage,
    CustomMessageEntry,
)
from dexter.ai.messages import Image, Message, Text, UserMessage, text_of
from dexter.extensions.pi_bridge.link import ExtensionError
from dexter.extensions.pi_bridge.outbox import masked
from dexter.extensions.pi_bridge.services import OWN_REQUEST, Content
from dexter.runtime.session import Session
from dexter.system.channel import as_plain
from dexter.system.jsontext import JsonObject


class Emit(Protocol):
    async def __call__(self, *wants: str, **event: object) -> JsonObject:
        """Run one extension's handlers, and give the wanted fields as they left them."""


async def _input(emit: Emit, hook: hooks.Input, session: Session) -> hooks.Input:
    steering = {"streamingBehavior": "steer"} if session._parts.agent.running else {}
    got = await emit("action", "text", text=hook.text, source="interactive", **steering)
    return hook.replace(text=got["text"], handled=hook.handled or got.get("action") == "handled")


async def _before_start(
    emit: Emit, hook: hooks.BeforeAgentStart, session: Session
) -> hooks.BeforeAgentStart:
    parts = session._parts
    active = [t.name for t in parts.toolbox.enabled if not parts.toolbox.is_paused(t.name)]
    got = await emit(
        *("systemPrompt", "systemPromptOptions", "message"),
        messageType="user",
        prompt=hook.prompt,
        systemPrompt=hook.system_prompt,
        systemPromptOptions={"cwd": session.cwd, "selectedTools": active, "sections": {}},
    )
    for given in got.get("message", ()):
        message = convert({"display": False, **given, "role": "custom"}, CustomMessage)
        parts.agent.inbox.append(masked(message, parts.secrets.mask))
    sections = got["systemPromptOptions"]["sections"].values()
    return hook.replace(system_prompt="\n\n".join([got["systemPrompt"], *sections]))


async def _context(emit: Emit, hook: hooks.Context, session: Session) -> hooks.Context | None:
    """Handlers pick out their own messages by the type that the log has kept."""
    view = session._conversation.log.view
    customs = {
        id(message): CustomMessage(e.custom_type, e.content, e.display, e.details)
        for e, message in zip(view.sources, view.messages, strict=True)
        if isinstance(e, CustomMessageEntry) and e.content == message.content
    }
    sent = [customs.get(id(message), message) for message in hook.messages]
    got = convert(
        (await emit("messages", messages=sent))["messages"], list[Message | CustomMessage]
    )
    plain = [UserMessage(m.content) if isinstance(m, CustomMessage) else m for m in got]
    return None if got == sent else hook.replace(messages=plain)


async def _request(
    emit: Emit, hook: hooks.BeforeProviderRequest, session: Session
) -> hooks.BeforeProviderRequest | None:
    if OWN_REQUEST.get():
        return None
    payload = (await emit("payload", payload=hook.payload))["payload"]
    return None if payload == as_plain(hook.payload) else hook.replace(payload=payload)


async def _tool_call(emit: Emit, hook: hooks.ToolCall, session: Session) -> hooks.ToolCall:
    call = {"toolName": hook.name, "toolCallId": hook.call_id, "input": hook.arguments}
    got = await emit("block", "reason", "input", **call)
    blocked = str(got.get("reason") or "An extension refused it.") if got.get("block") else None
    return hook.replace(arguments=got["input"], blocked=blocked)


async def _tool_result(emit: Emit, hook: hooks.ToolResult, session: Session) -> hooks.ToolResult:
    call = {"toolName": hook.name, "toolCallId": hook.call_id, "input": hook.arguments}
    blocks = [Text(hook.text), *hook.images]
    got = await emit("content", "isError", **call, content=blocks, isError=hook.is_error)
    content = convert(got["content"], Content)
    images = tuple(block for block in content if isinstance(block, Image))
    return hook.replace(text=text_of(content), images=images, is_error=got["isError"])


async def _before_compact(
    emit: Emit, hook: hooks.BeforeCompact, session: Session
) -> hooks.BeforeCompact | None:
    log = session._conversation.log
    first = log.view.sources[0]
    preparation = {
        "messagesToSummarize": hook.messages,
        "turnPrefixMessages": [],
        "tokensBefore": session._conversation.prompt_tokens(),
        **({"previousSummary": first.summary} if isinstance(first, Compaction) else {}),
    }
    got = await emit("compaction", "cancel", preparation=preparation, branchEntries=log.branch())
    if got.get("cancel"):
        raise ExtensionError("it needs to cancel a compaction, which Dexter does not allow")
    return hook.replace(summary=got["compaction"]["summary"]) if got.get("compaction") else None


async def _before_switch(
    emit: Emit, hook: hooks.BeforeLeaving, session: Session
) -> hooks.BeforeLeaving | None:
    if hook.cancelled or hook.reason == "fork":
        return None
    got = await emit("cancel", reason=hook.reason, targetSessionFile=hook.target)
    return hook.replace(cancelled=bool(got.get("cancel")))


async def _before_fork(
    emit: Emit, hook: hooks.BeforeLeaving, session: Session
) -> hooks.BeforeLeaving | None:
    if hook.cancelled or hook.reason != "fork":
        return None
    after = [e.id for e in session._conversation.log.branch() if e.parent_id == hook.target]
    entry, position = (after[0], "before") if after else (hook.target, "at")
    got = await emit("cancel", entryId=entry, position=position)
    return hook.replace(cancelled=bool(got.get("cancel")))


async def _user_bash(emit: Emit, hook: hooks.UserShell, session: Session) -> hooks.UserShell | None:
    if hook.output is not None:
        return None
    asked = {"command": hook.command, "excludeFromContext": not hook.shared, "cwd": session.cwd}
    try:
        got = await emit("output", "exitCode", **asked)
    except ExtensionError as error:  # it may have been meant for another machine
        got = {"output": f"Not run, because an extension failed: {error}", "exitCode": 1}
    return hook.replace(output=got.get("output"), code=got.get("exitCode"))


INTERCEPTIONS: dict[
    str, tuple[type[hooks.Hook], Callable[[Emit, Any, Session], Awaitable[Any]]]
] = {
    "input": (hooks.Input, _input),
    "before_agent_start": (hooks.BeforeAgentStart, _before_start),
    "context": (hooks.Context, _context),
    "before_provider_request": (hooks.BeforeProviderRequest, _request),
    "tool_call": (hooks.ToolCall, _tool_call),
    "tool_result": (hooks.ToolResult, _tool_result),
    "session_before_compact": (hooks.BeforeCompact, _before_compact),
    "session_before_switch": (hooks.BeforeLeaving, _before_switch),
    "session_before_fork": (hooks.BeforeLeaving, _before_fork),
    "user_bash": (hooks.UserShell, _user_bash),
}
