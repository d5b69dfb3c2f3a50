"""OpenAI's chat completions, and the many servers that imitate it: the request side."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from dexter.ai.messages import Image, Text, ToolCall, text_of
from dexter.ai.model import Model
from dexter.ai.prompt import Exchange, Prompt
from dexter.ai.reply import REASONING_FIELDS
from dexter.ai.wire import BRIDGE, IMAGES_FOLLOW, UNSIGNED_CALL, Tuning, Wire, base, data_url
from dexter.ai.wire.openai_completions_stream import ChunkDecoder
from dexter.system import jsontext
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject

# How each `thinkingFormat` switches thinking, given whether it is on.
_THINKING_SWITCH: dict[str, Callable[[bool], JsonObject]] = {
    "openai": lambda on: {},
    "openrouter": lambda on: {"reasoning": {} if on else {"effort": "none"}},
    "deepseek": lambda on: {"thinking": {"type": "enabled" if on else "disabled"}},
    "zai": lambda on: {
        "thinking": {"type": "enabled", "clear_thinking": False} if on else {"type": "disabled"}
    },
    "together": lambda on: {"reasoning": {"enabled": on}},
    "qwen": lambda on: {"enable_thinking": on},
    "qwen-chat-template": lambda on: {
        "chat_template_kwargs": {"enable_thinking": on, "preserve_thinking": True}
    },
}


def _fields(model: Model, prompt: Prompt, tuning: Tuning) -> JsonObject:
    compat = model.compat
    body: JsonObject = {"model": model.id, "stream": True, "messages": []}
    if prompt.system:
        role = "developer" if model.reasoning and compat.supports_developer_role else "system"
        body["messages"].append({"role": role, "content": prompt.system})
        _mark(model, body["messages"][0], tuning.cache_mark)
    if prompt.tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in prompt.tools]
        if compat.zai_tool_stream:
            body["tool_stream"] = True
    if compat.supports_usage_in_streaming:
        body["stream_options"] = {"include_usage": True}
    if compat.supports_store:
        body["store"] = False
    if compat.prompt_cache_key_mode == "enabled" and tuning.cache != "none":
        body["prompt_cache_key"] = tuning.session_id
    if routes := routing(model, tuning.hold_price):
        body["provider"] = routes
    if model.reasoning:
        body |= _thinking(model, tuning)
    return body | tuning.sampling(model)


def routing(model: Model, hold_price: bool) -> JsonObject:
    """Which of its upstream providers OpenRouter may choose."""
    routes = dict(model.compat.open_router_routing)
    if hold_price and model.compat.supports_max_price and model.cost:
        listed = (model.cost, *model.cost.tiers)
        routes["max_price"] = {
            "prompt": str(max(rates.input for rates in listed)),
            "completion": str(max(rates.output for rates in listed)),
        }
    return routes


def _thinking(model: Model, tuning: Tuning) -> JsonObject:
    form, on = model.compat.thinking_format, tuning.thinking != "off"
    if form not in _THINKING_SWITCH:
        known = ", ".join(_THINKING_SWITCH)
        raise InputError(f"{model} has the thinkingFormat {form!r}; choose one of {known}.")
    body = _THINKING_SWITCH[form](on)
    effort = tuning.effort(model)
    if effort and form == "openrouter":
        body["reasoning"]["effort"] = effort
    elif effort and model.compat.supports_reasoning_effort and (on or form == "openai"):
        body["reasoning_effort"] = effort
    return body


def _limit_output(model: Model, fields: JsonObject, tokens: int) -> None:
    for name in ("max_tokens", "max_completion_tokens", "n"):
        fields.pop(name, None)
    fields[model.compat.max_tokens_field] = tokens


def _messages(model: Model, exchange: Exchange, mark: JsonObject | None) -> list[JsonObject]:
    sent = [_assistant(model, exchange)] if exchange.reply else []
    for result in exchange.results:
        text = text_of(result.content) or IMAGES_FOLLOW
        sent.append({"role": "tool", "tool_call_id": result.tool_call_id, "content": text})
        if model.compat.requires_tool_result_name:
            sent[-1]["name"] = result.tool_name
    # Tool messages take no images, so those travel with the user's words.
    if said := [*exchange.shown, *exchange.said]:
        if exchange.results and model.compat.requires_assistant_after_tool_result:
            sent.append({"role": "assistant", "content": BRIDGE})
        sent.append({"role": "user", "content": user_content(said)})
    _mark(model, sent[-1], mark)
    return sent


def _mark(model: Model, message: JsonObject, mark: JsonObject | None) -> None:
    if model.compat.cache_control_format != "anthropic":
        return
    # Parts are used with or without the mark, so that moving it changes nothing else.
    if isinstance(message["content"], str):
        message["content"] = [{"type": "text", "text": message["content"]}]
    texts = [part for part in message["content"] if part["type"] == "text"]
    if mark and texts:
        texts[-1]["cache_control"] = mark


def user_content(blocks: Sequence[Text | Image]) -> str | list[JsonObject]:
    if all(isinstance(block, Text) for block in blocks):
        return text_of(blocks)
    return [
        {"type": "text", "text": block.text}
        if isinstance(block, Text)
        else {"type": "image_url", "image_url": {"url": data_url(block)}}
        for block in blocks
    ]


def _assistant(model: Model, exchange: Exchange) -> JsonObject:
    compat, text, thoughts = model.compat, exchange.text, exchange.thoughts
    if compat.requires_thinking_as_text:
        text = "\n\n".join(filter(None, [*(block.thinking for block in thoughts), text]))
        thoughts = []
    empty = "" if compat.requires_non_null_assistant_content else None
    message: JsonObject = {"role": "assistant", "content": text or empty}
    for thought in thoughts if compat.replays_reasoning else ():
        signature = thought.thinking_signature
        if signature in REASONING_FIELDS:
            message[signature] = message.get(signature, "") + thought.thinking
        elif signature.startswith("["):
            with suppress(ValueError):  # a session file may hold anything
                message["reasoning_details"] = jsontext.loads(signature)
    if model.reasoning and compat.requires_reasoning_content_on_assistant_messages:
        message.setdefault("reasoning_content", "")
    for place, call in enumerate(exchange.calls):
        sent = function_call(call)
        stand_in = UNSIGNED_CALL if compat.requires_thought_signatures and not place else ""
        if signature := call.thought_signature or stand_in:
            sent["extra_content"] = {"google": {"thought_signature": signature}}
        message.setdefault("tool_calls", []).append(sent)
    return message


def function_call(call: ToolCall) -> JsonObject:
    function = {"name": call.name, "arguments": jsontext.dumps(call.arguments)}
    return {"id": call.id, "type": "function", "function": function}


WIRE = Wire(
    url=lambda model: f"{base(model)}/chat/completions",
    fields=_fields,
    messages=_messages,
    limit_output=_limit_output,
    decoder=ChunkDecoder,
)
