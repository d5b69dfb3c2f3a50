"""Amazon Bedrock's ConverseStream: one shape for many model families, each with its own limits."""

import base64
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from dexter.ai import failures
from dexter.ai.aws_frames import Frames
from dexter.ai.failures import Fault
from dexter.ai.messages import (
    AssistantMessage,
    Image,
    Text,
    Thinking,
    ToolCall,
    ToolResultMessage,
    ToolSpec,
    Usage,
)
from dexter.ai.model import Model
from dexter.ai.prompt import Exchange, Prompt
from dexter.ai.reply import Kind, Part, Reply, token_count
from dexter.ai.wire import BRIDGE, IMAGES_FOLLOW, Tuning, Wire, base
from dexter.ai.wire.anthropic_messages import fit_budget, thinking_fields
from dexter.system.jsontext import JsonObject

_NO_TOOL = ToolSpec("unavailable", "No tool can be called now.", {"type": "object"})
"""A history with calls is refused unless the request has a tool."""
_FAILED_STOP = {
    "guardrail_intervened": Fault.FATAL,
    "content_filtered": Fault.FATAL,
    "malformed_model_output": Fault.SLIP,
    "malformed_tool_use": Fault.SLIP,
    "model_context_window_exceeded": Fault.OVERFLOW,
}


def _mapped_effort(model: Model, tuning: Tuning) -> JsonObject:
    """Bedrock passes it on unchecked, so only a word that the model is known to have is sent."""
    effort = model.thinking_level_map.get(tuning.thinking)
    return {"reasoning_effort": effort} if effort else {}


def _effort(model: Model, tuning: Tuning) -> str:
    effort = tuning.effort(model)
    return "low" if effort in ("minimal", None) else str(effort)


def _nova_thinking(model: Model, tuning: Tuning) -> JsonObject:
    """At `high` it takes no output limit, which the ledger needs."""
    effort = "low" if _effort(model, tuning) == "low" else "medium"
    config = {"type": "enabled", "maxReasoningEffort": effort}
    return {} if tuning.thinking == "off" else {"reasoningConfig": config}


class _Family(Struct, frozen=True, kw_only=True):
    thinking: Callable[[Model, Tuning], JsonObject] = _mapped_effort
    signs: bool = False
    """Its thinking goes back with a signature. Others refuse the field."""
    cache_points: bool = False
    rich_results: bool = False
    """A result has a status, may hold images, and may share a message with the user's words."""


def _claude(adaptive: bool, cache_points: bool = True) -> _Family:
    def thinking(model: Model, tuning: Tuning) -> JsonObject:
        fields = thinking_fields(model, tuning, adaptive or model.compat.force_adaptive_thinking)
        if "us-gov" in model.id:  # GovCloud refuses the field
            fields["thinking"].pop("display", None)
        return fields

    return _Family(thinking=thinking, signs=True, cache_points=cache_points, rich_results=True)


# The first pattern found in a model's id, or else its name, decides. A profile's ARN tells nothing.
_FAMILIES = (
    (r"claude-3-(5-sonnet|haiku|sonnet|opus)", _claude(adaptive=False, cache_points=False)),
    (r"claude-(3|(opus|sonnet|haiku)-4(?!-[6-9]\b))", _claude(adaptive=False)),
    (r"claude", _claude(adaptive=True)),
    (r"nova-2", _Family(thinking=_nova_thinking, rich_results=True)),
    (r"nova", _Family(rich_results=True)),
    (r"gpt-oss", _Family(thinking=lambda m, t: {"reasoning_effort": _effort(m, t)})),
    (r"gpt-", _Family(thinking=lambda m, t: {"reasoning": {"effort": _effort(m, t)}})),
    (r"", _Family()),
)


def _family(model: Model) -> _Family:
    names = re.sub(r"[\s_.:]+", "-", f"{model.id} {model.name}".lower())
    return next(family for pattern, family in _FAMILIES if re.search(pattern, names))


def _fields(model: Model, prompt: Prompt, tuning: Tuning) -> JsonObject:
    family, tools = _family(model), prompt.tools
    body: JsonObject = {"inferenceConfig": tuning.sampling(model)}
    if prompt.system:
        body["system"] = [{"text": prompt.system}, *_cache_point(family, tuning.cache_mark)]
    if not tools and any(isinstance(m, AssistantMessage) and m.calls for m in prompt.messages):
        tools = (_NO_TOOL,)
    if tools:
        body["toolConfig"] = {"tools": [{"toolSpec": _spec(tool)} for tool in tools]}
    if model.reasoning and (thinking := family.thinking(model, tuning)):
        body["additionalModelRequestFields"] = thinking
    return body


def _spec(tool: ToolSpec) -> JsonObject:
    described = {"description": tool.description} if tool.description else {}
    return {"name": tool.name, **described, "inputSchema": {"json": tool.parameters}}


def _cache_point(family: _Family, mark: JsonObject | None) -> list[JsonObject]:
    return [{"cachePoint": mark | {"type": "default"}}] if mark and family.cache_points else []


def _limit_output(model: Model, fields: JsonObject, tokens: int) -> None:
    fields["inferenceConfig"] = fields.get("inferenceConfig", {}) | {"maxTokens": tokens}
    if own := fields.get("additionalModelRequestFields"):
        fit_budget(fitted := dict(own), tokens)
        fields["additionalModelRequestFields"] = fitted


def _messages(model: Model, exchange: Exchange, mark: JsonObject | None) -> list[JsonObject]:
    family = _family(model)
    reply = [
        sent
        for block in exchange.reply
        if (
            sent := _thought(block, model, family) if isinstance(block, Thinking) else _block(block)
        )
    ]
    results = [_result(result, family) for result in exchange.results]
    apart = [r for r in exchange.results if not _holds_images(r, family)]
    stray = [block for result in apart for block in result.content if isinstance(block, Image)]
    said = [_block(block) for block in (*stray, *exchange.said)]
    turns = [("assistant", reply), ("user", results + said)]
    if results and said and not family.rich_results:
        turns[1:] = ("user", results), ("assistant", [{"text": BRIDGE}]), ("user", said)
    turns[-1][1].extend(_cache_point(family, mark))
    return [{"role": role, "content": content} for role, content in turns if content]


def _holds_images(result: ToolResultMessage, family: _Family) -> bool:
    return family.rich_results and not result.is_error


def _result(result: ToolResultMessage, family: _Family) -> JsonObject:
    kept = [b for b in result.content if isinstance(b, Text) or _holds_images(result, family)]
    content = [_block(block) for block in kept or [Text(IMAGES_FOLLOW)]]
    status = {"status": "error"} if result.is_error and family.rich_results else {}
    return {"toolResult": {"toolUseId": result.tool_call_id, "content": content, **status}}


def _thought(block: Thinking, model: Model, family: _Family) -> JsonObject | None:
    text, signature = block.thinking, block.thinking_signature
    if not model.compat.replays_reasoning:
        return None
    if block.redacted:
        return {"reasoningContent": {"redactedContent": signature}}
    if family.signs and signature:
        return {"reasoningContent": {"reasoningText": {"text": text, "signature": signature}}}
    if not text.strip():
        return None
    return (
        {"text": text} if family.signs else {"reasoningContent": {"reasoningText": {"text": text}}}
    )


def _block(block: Text | Image | ToolCall) -> JsonObject:
    match block:
        case Text():
            return {"text": block.text}
        case Image():
            kind = block.mime_type.removeprefix("image/")
            return {"image": {"format": kind, "source": {"bytes": block.data}}}
        case ToolCall():
            arguments = _without_empty_keys(block.arguments)
            return {"toolUse": {"toolUseId": block.id, "name": block.name, "input": arguments}}


def _without_empty_keys(value: Any) -> Any:
    """Bedrock refuses them, and so every request after the one in which a model wrote one."""
    if isinstance(value, dict):
        return {key: _without_empty_keys(item) for key, item in value.items() if key}
    return list(map(_without_empty_keys, value)) if isinstance(value, list) else value


class _EventDecoder:
    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._parts: dict[int, Part] = {}
        self._redacted: dict[Part, bytearray] = defaultdict(bytearray)
        self.over = False

    def feed(self, event: JsonObject) -> bool:
        reply, ((kind, body),) = self._reply, event.items()
        match kind:
            case "contentBlockStart" if call := body["start"].get("toolUse"):
                part = reply.open("toolcall", call.get("toolUseId") or "", call.get("name") or "")
                self._parts[body["contentBlockIndex"]] = part
            case "contentBlockDelta":
                self._take_delta(body["contentBlockIndex"], body["delta"])
            case "contentBlockStop" if ended := self._parts.get(body["contentBlockIndex"]):
                reply.end_block(ended)
            case "messageStop":
                reply.stop(body["stopReason"], ("max_tokens",))
            case "metadata":
                self._take_usage(body.get("usage") or {})
                self.over = bool(reply.raw_stop_reason)
            case "error":
                raise failures.from_payload(event)
            case _:
                return bool(kind == "messageStart")
        return True

    def end(self, said_done: bool) -> bool:
        self._reply.check_stop(_FAILED_STOP)
        for part, content in self._redacted.items():
            self._reply.sign(part, base64.b64encode(content).decode())
        return bool(self._reply.raw_stop_reason)

    def _take_delta(self, index: int, delta: JsonObject) -> None:
        reply = self._reply
        if delta.get("text"):
            reply.add(self._part(index, "text"), delta["text"])
        elif "toolUse" in delta:
            reply.add(self._parts[index], delta["toolUse"].get("input") or "")
        elif thought := delta.get("reasoningContent"):
            part = self._part(index, "thinking")
            reply.add(part, thought.get("text") or "")
            part.signature += thought.get("signature") or ""
            if content := thought.get("redactedContent"):
                part.redacted = True
                self._redacted[part] += base64.b64decode(content)

    def _part(self, index: int, kind: Kind) -> Part:
        """Only a call's block has an opening event."""
        if index not in self._parts or self._parts[index].kind != kind:
            self._parts[index] = self._reply.open(kind)
        return self._parts[index]

    def _take_usage(self, usage: JsonObject) -> None:
        written = token_count(usage, "cacheWriteInputTokens")
        long = (detail for detail in usage.get("cacheDetails") or () if detail["ttl"] == "1h")
        self._reply.usage = Usage(
            input=token_count(usage, "inputTokens"),
            output=token_count(usage, "outputTokens"),
            cache_read=token_count(usage, "cacheReadInputTokens"),
            cache_write=written,
            cache_write_1h=min(written, sum(token_count(d, "inputTokens") for d in long)),
        )
        self._reply.usage_final = self._reply.usage.prompt > 0


WIRE = Wire(
    url=lambda model: f"{base(model)}/model/{quote(model.id, safe='')}/converse-stream",
    fields=_fields,
    messages=_messages,
    limit_output=_limit_output,
    decoder=_EventDecoder,
    framing=Frames,
)
