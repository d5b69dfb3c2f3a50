"""Checks a request body against the request types of the vendors' own SDKs."""

import copy
import functools
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import TypeAdapter
from typing_extensions import TypedDict


class _Switch(TypedDict, total=False):
    type: Literal["enabled", "disabled"]
    clear_thinking: bool


# Fields of servers that imitate OpenAI and publish no request types, as their API references give
# them. Each is checked on its own, and the rest of the body against OpenAI's types.
_OTHER_DIALECTS = {
    "thinking": _Switch,  # Z.ai, DeepSeek
    "tool_stream": bool,  # Z.ai
    "enable_thinking": bool,  # Qwen
    "chat_template_kwargs": dict[str, bool],  # vLLM, llama.cpp
}
_OTHER_MESSAGE_FIELDS = {
    "assistant": ("reasoning_content", "reasoning", "reasoning_text"),
    "tool": ("name",),  # Mistral
}


def validate(api: str, body: dict[str, Any]) -> None:
    if api == "anthropic-messages":
        from anthropic.types.message_create_params import MessageCreateParamsStreaming

        _check(MessageCreateParamsStreaming, body)
    else:
        from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

        _check(CompletionCreateParamsStreaming, _without_dialects(copy.deepcopy(body)))


def _without_dialects(body):
    for name in _OTHER_DIALECTS.keys() & body.keys():
        _check(_OTHER_DIALECTS[name], body.pop(name))
    _take_openrouter(body, "provider", "ProviderPreferencesTypedDict")
    _take_openrouter(body, "reasoning", "ChatRequestReasoningTypedDict")
    for message in body["messages"]:
        for name in _OTHER_MESSAGE_FIELDS.get(message["role"], ()):
            _check(str, message.pop(name, ""))
        for detail in message.pop("reasoning_details", ()):
            _take_openrouter({"detail": detail}, "detail", "ReasoningDetailUnionTypedDict")
        for part in message["content"] if isinstance(message["content"], list) else ():
            _take_openrouter(part, "cache_control", "ChatContentCacheControlTypedDict")
    return body


def _take_openrouter(holder, field, type_name):
    if field in holder:
        from openrouter import components

        value = holder.pop(field)
        if "format" in value:  # the SDK renames it for Python
            value["format_"] = value.pop("format")
        _check(getattr(components, type_name), value)


@functools.cache
def _adapter(shape):
    return TypeAdapter(shape)


def _check(shape, value):
    _drain(_adapter(shape).validate_python(value, extra="forbid", strict=True))


def _drain(value):
    """pydantic checks the items of an `Iterable` field only as they are taken."""
    if isinstance(value, Mapping):
        value = value.values()
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        for item in value:
            _drain(item)
