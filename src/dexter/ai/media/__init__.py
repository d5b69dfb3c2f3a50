"""Images and classification: one module for each protocol, loaded on first use."""

import importlib
from typing import Any, Protocol, TypeVar, cast

from dexter.ai.catalog import MediaKind
from dexter.ai.media.jobs import Request
from dexter.ai.media.model import MediaModel
from dexter.system.jsontext import JsonObject

PROTOCOLS: dict[MediaKind, dict[str, str]] = {
    "image": {
        "openai-images": "openai_images",
        "openrouter-images": "openrouter_images",
        "openrouter-chat-images": "openrouter_chat_images",
        "pi-image": "pi_image",
    },
    "classifier": {
        "typesafe-system-one": "system_one",
        "cloudflare-workers-ai-system-one": "cloudflare_system_one",
        "openai-decisions": "openai_decisions",
        "pi-decision": "pi_decision",
        "llama-cpp-classify": "next_token",
        "openai-completions": "next_token",
        "ollama-chat": "ollama_next_token",
    },
}
Job = TypeVar("Job", contravariant=True)
Answer = TypeVar("Answer", covariant=True)


class Wire(Protocol[Job, Answer]):
    """What a protocol's module offers."""

    def request(self, model: MediaModel, job: Job) -> Request: ...

    def answer(self, payload: JsonObject, job: Job) -> Answer:
        """Raises `ModelError`, or one of `failures.MALFORMED`."""


def wire_for(kind: MediaKind, api: str) -> Wire[Any, Any]:
    return cast(Wire[Any, Any], importlib.import_module(f"{__name__}.{PROTOCOLS[kind][api]}"))
