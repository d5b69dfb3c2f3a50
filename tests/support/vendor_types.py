"""Checks a request body against the request types of the vendors' own SDKs."""

import base64
import copy
import functools
import json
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
    "chat_template_args": dict[str, bool],  # Baseten
    "chat_template_kwargs": dict[str, bool],  # vLLM, llama.cpp
}
_OTHER_MESSAGE_FIELDS = {
    "assistant": ("reasoning_content", "reasoning", "reasoning_text"),
    "tool": ("name",),  # Mistral
}


def validate(api: str, body: dict[str, Any]) -> None:
    _VALIDATORS[api](body)


def _anthropic(body):
    from anthropic.types.message_create_params import MessageCreateParamsStreaming

    _check(MessageCreateParamsStreaming, body)


def _chat(body):
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

    _check(CompletionCreateParamsStreaming, _without_dialects(copy.deepcopy(body)))


def _responses(body):
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    _check(ResponseCreateParamsStreaming, body)


def _gemini(body):
    """The SDK has a type for each field of the body, and none for the whole."""
    from google.genai import types

    shapes = {
        "contents": list[types.Content],
        "systemInstruction": types.Content,
        "tools": list[types.Tool],
        "generationConfig": types.GenerationConfig,
    }
    for name, value in body.items():
        _check_model(shapes[name], value)


def _mistral(body):
    from mistralai.client.models import ChatCompletionStreamRequest

    _check_model(ChatCompletionStreamRequest, body)


def _bedrock(body):
    from botocore.validate import validate_parameters

    validate_parameters({"modelId": "m", **_with_bytes(body)}, _converse_stream().input_shape)


@functools.cache
def _converse_stream():
    from botocore.loaders import Loader
    from botocore.model import ServiceModel

    described = Loader().load_service_model("bedrock-runtime", "service-2")
    return ServiceModel(described).operation_model("ConverseStream")


def _with_bytes(value):
    """The SDK takes as bytes what the wire has in base64."""
    if isinstance(value, list):
        return list(map(_with_bytes, value))
    if not isinstance(value, dict):
        return value
    return {
        name: base64.b64decode(item, validate=True)
        if name in ("bytes", "redactedContent")
        else _with_bytes(item)
        for name, item in value.items()
    }


def _ollama(body):
    """The server's own types (api/types.go) have three fields that its Python SDK lacks."""
    from ollama._types import ChatRequest, Message, Options

    body = copy.deepcopy(body)
    _check(bool, body.pop("truncate", False))
    _check_model(Options, body.pop("options", {}))
    for message in body.pop("messages"):
        _check(str, message.pop("tool_call_id", ""))
        _check(list[str], message.pop("images", []))
        for call in message.get("tool_calls", ()):
            _check(str, call.pop("id"))
        _check_model(Message, message)
    for tool in body.get("tools", ()):
        tool["function"].pop("parameters")  # the SDK's type is a part of JSON Schema
    _check_model(ChatRequest, body)


_VALIDATORS = {
    "openai-completions": _chat,
    "openai-responses": _responses,
    "azure-openai-responses": _responses,
    "openai-codex-responses": _responses,
    "anthropic-messages": _anthropic,
    "google-generative-ai": _gemini,
    "google-vertex": _gemini,
    "bedrock-converse-stream": _bedrock,
    "mistral-conversations": _mistral,
    "ollama-chat": _ollama,
    "pi-messages": lambda body: None,  # test_vendor_clients.py compares it with pi's own request
}


def _without_dialects(body):
    for name in _OTHER_DIALECTS.keys() & body.keys():
        _check(_OTHER_DIALECTS[name], body.pop(name))
    _take_openrouter(body, "provider", "ProviderPreferencesTypedDict")
    _take_openrouter(body, "reasoning", "ChatRequestReasoningTypedDict")
    for message in body["messages"]:
        for call in message.get("tool_calls", ()):  # Gemini
            _check(dict[Literal["google"], dict[str, str]], call.pop("extra_content", {}))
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


def _check_model(shape, value):
    _adapter(shape).validate_json(json.dumps(value), extra="forbid", strict=True)


def _drain(value):
    """pydantic checks the items of an `Iterable` field only as they are taken."""
    if isinstance(value, Mapping):
        value = value.values()
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        for item in value:
            _drain(item)
