"""Anthropic's Messages API."""

import json

from dexter.ai import failures
from dexter.ai.failures import Fault
from dexter.ai.messages import Image, Text, Thinking, ToolCall, ToolResultMessage, Usage
from dexter.ai.model import Model
from dexter.ai.prompt import Exchange, Prompt
from dexter.ai.reply import Part, Reply, token_count
from dexter.ai.wire import ANSWER_TOKENS, Tuning, Wire, under_v1
from dexter.system.jsontext import JsonObject

MIN_THINKING_BUDGET = 1024
_FAILED_STOP = {
    "refusal": Fault.FATAL,
    "sensitive": Fault.FATAL,
    "model_context_window_exceeded": Fault.OVERFLOW,
    "schema_enforcement_failed": Fault.SLIP,
}
_CUT_STOP = ("max_tokens", "pause_turn")
_PROMPT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_DELTA_FIELD = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "input_json_delta": "partial_json",
}


def _headers(key: str | None) -> dict[str, str]:
    return {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key else {})}


def _fields(model: Model, prompt: Prompt, tuning: Tuning) -> JsonObject:
    body: JsonObject = {"model": model.id, "stream": True}
    if prompt.tools:
        # Unless input streams eagerly, a long `write` is minutes of silence.
        eager = model.compat.supports_eager_tool_input_streaming
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            | ({"eager_input_streaming": True} if eager else {})
            for tool in prompt.tools
        ]
    if prompt.system:
        body["system"] = _marked([_block(Text(prompt.system))], tuning.cache_mark)
    if model.reasoning:
        body |= thinking_fields(model, tuning, model.compat.force_adaptive_thinking)
    return body


def thinking_fields(model: Model, tuning: Tuning, adaptive: bool) -> JsonObject:
    level = tuning.thinking
    if level == "off":
        return {"thinking": {"type": "disabled"}}
    if not adaptive:
        return {"thinking": {"type": "enabled", "budget_tokens": tuning.budget}}
    effort = model.thinking_level_map.get(level) or ("low" if level == "minimal" else level)
    thinking = {"type": "adaptive", "display": "summarized"}
    return {"thinking": thinking, "output_config": {"effort": effort}}


def _limit_output(model: Model, fields: JsonObject, tokens: int) -> None:
    fields["max_tokens"] = tokens
    fit_budget(fields, tokens)


def fit_budget(fields: JsonObject, tokens: int) -> None:
    """A thinking budget must be below the output limit."""
    thinking = fields.get("thinking", {})
    if "budget_tokens" in thinking:
        room = tokens - ANSWER_TOKENS
        budget = min(max(thinking["budget_tokens"], MIN_THINKING_BUDGET), room)
        fits = budget >= MIN_THINKING_BUDGET
        fields["thinking"] = {**thinking, "budget_tokens": budget} if fits else {"type": "disabled"}


def _messages(model: Model, exchange: Exchange, mark: JsonObject | None) -> list[JsonObject]:
    reply = [
        _block(block)
        for block in exchange.reply
        if not isinstance(block, Thinking)
        or block.thinking_signature
        or model.compat.allow_empty_signature
    ]
    # A failed result may hold only text, so its images follow the results.
    stray = [b for r in exchange.results if r.is_error for b in r.content if isinstance(b, Image)]
    answer = [*map(_result, exchange.results), *map(_block, [*stray, *exchange.said])]
    user = {"role": "user", "content": _marked(answer, mark)}
    return [{"role": "assistant", "content": reply}, user] if reply else [user]


def _marked(blocks: list[JsonObject], mark: JsonObject | None) -> list[JsonObject]:
    if mark:
        blocks[-1]["cache_control"] = mark
    return blocks


def _result(result: ToolResultMessage) -> JsonObject:
    kept = [block for block in result.content if isinstance(block, Text) or not result.is_error]
    content = [_block(block) for block in kept or [Text("(failed)")]]
    sent: JsonObject = {"type": "tool_result", "tool_use_id": result.tool_call_id}
    return {**sent, "content": content, **({"is_error": True} if result.is_error else {})}


def _block(block: Text | Image | Thinking | ToolCall) -> JsonObject:
    match block:
        case Text():
            return {"type": "text", "text": block.text}
        case Image():
            source = {"type": "base64", "media_type": block.mime_type, "data": block.data}
            return {"type": "image", "source": source}
        case Thinking() if block.redacted:
            return {"type": "redacted_thinking", "data": block.thinking_signature}
        case Thinking():
            signature = block.thinking_signature
            return {"type": "thinking", "thinking": block.thinking, "signature": signature}
        case ToolCall():
            return {
                "type": "tool_use",
                "id": block.id,
                "name": block.name,
                "input": block.arguments,
            }


class _EventDecoder:
    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._parts: dict[int, Part] = {}
        self._whole_inputs: dict[Part, JsonObject] = {}
        self._counts: JsonObject = {}
        self.over = False

    def feed(self, event: JsonObject) -> bool:
        reply = self._reply
        match event.get("type"):
            case "message_start":
                self._take_usage(event["message"].get("usage"))
            case "content_block_start":
                self._start(event["index"], event["content_block"])
            case "content_block_delta" if part := self._parts.get(event["index"]):
                delta = event["delta"]
                if delta["type"] == "signature_delta":
                    part.signature += delta["signature"]
                elif delta["type"] in _DELTA_FIELD:
                    reply.add(part, delta[_DELTA_FIELD[delta["type"]]])
            case "content_block_stop" if part := self._parts.get(event["index"]):
                if not part.pieces and (whole := self._whole_inputs.get(part)):
                    reply.add(part, json.dumps(whole))
                reply.end_block(part)
            case "message_delta":
                self._take_usage(event.get("usage"))
                reply.usage_final = reply.usage.prompt > 0 and bool(event.get("usage"))
                if stop := (event.get("delta") or {}).get("stop_reason"):
                    reply.stop(stop, _CUT_STOP)
            case "message_stop":
                self.over = True
            case "error":
                raise failures.from_payload(event)
            case _:
                return False
        return True

    def end(self, said_done: bool) -> bool:
        self._reply.check_stop(_FAILED_STOP)
        return self.over

    def _start(self, index: int, block: JsonObject) -> None:
        reply = self._reply
        match block["type"]:
            case "text":
                part = reply.open("text")
                reply.add(part, block.get("text") or "")
            case "thinking" | "redacted_thinking":
                part = reply.open("thinking")
                part.redacted = "data" in block
                part.signature += block.get("data") or block.get("signature") or ""
                reply.add(part, block.get("thinking") or "")
            case "tool_use":
                part = reply.open("toolcall", block.get("id") or "", block.get("name") or "")
                self._whole_inputs[part] = block.get("input") or {}
            case _:
                return
        self._parts[index] = part

    def _take_usage(self, usage: JsonObject | None) -> None:
        """Counts are running totals. Proxies leave some out, or zero those of the prompt."""
        counts = self._counts
        has_prompt = any(token_count(usage, name) for name in _PROMPT_COUNTS)
        for name, value in (usage or {}).items():
            if value or (value == 0 and has_prompt and name in _PROMPT_COUNTS):
                counts[name] = value
        fresh, read, written = (token_count(counts, name) for name in _PROMPT_COUNTS)
        for_an_hour = token_count(counts.get("cache_creation"), "ephemeral_1h_input_tokens")
        self._reply.usage = Usage(
            input=fresh,
            output=token_count(counts, "output_tokens"),
            cache_read=read,
            cache_write=written,
            cache_write_1h=min(for_an_hour, written),
            reasoning=token_count(counts.get("output_tokens_details"), "thinking_tokens"),
        )


WIRE = Wire(
    url=lambda model: f"{under_v1(model)}/messages",
    fields=_fields,
    messages=_messages,
    limit_output=_limit_output,
    decoder=_EventDecoder,
    root=under_v1,
    headers=_headers,
)
