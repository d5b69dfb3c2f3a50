"""One module for each wire protocol, loaded on first use. Each offers a `WIRE`."""

import importlib
from collections.abc import Callable
from typing import Literal, Protocol
from urllib.parse import quote

from msgspec import Struct

from dexter.ai.messages import Image
from dexter.ai.model import Model, ThinkingLevel
from dexter.ai.prompt import CallIds, Exchange, Prompt
from dexter.ai.reply import Reply
from dexter.ai.sse import EventStream
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject

PROTOCOLS = (
    "openai-completions",
    "openai-responses",
    "azure-openai-responses",
    "openai-codex-responses",
    "anthropic-messages",
    "google-generative-ai",
    "google-vertex",
    "bedrock-converse-stream",
    "mistral-conversations",
    "pi-messages",
    "ollama-chat",
)
CacheRetention = Literal["none", "short", "long"]
BRIDGE = "I have the results."
"""The assistant's words between results and the user's, for servers that refuse them in a row."""
IMAGES_FOLLOW = "(see the image that follows)"
UNSIGNED_CALL = "skip_thought_signature_validator"
"""What Gemini takes for the signature of a call that it did not make."""
ANSWER_TOKENS = 1024
"""What a thinking budget leaves of the output limit."""
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384}


class Tuning(Struct, frozen=True):
    """What a request asks for besides its prompt."""

    thinking: ThinkingLevel = "off"
    thinking_budgets: dict[str, int] = {}
    cache: CacheRetention = "short"
    session_id: str = ""
    hold_price: bool = False
    """A cost cap relies on the listed price, so a router must not choose a dearer route."""

    @property
    def cache_mark(self) -> JsonObject | None:
        if self.cache == "none":
            return None
        return {"type": "ephemeral", "ttl": "1h"} if self.cache == "long" else {"type": "ephemeral"}

    @property
    def budget(self) -> int:
        """Tokens of thinking, for a model that knows no levels."""
        budgets = _BUDGETS | self.thinking_budgets
        return budgets.get(self.thinking, budgets["high"])

    def effort(self, model: Model) -> str | None:
        """The server's word for the level. It may have none for `off`."""
        unmapped = None if self.thinking == "off" else self.thinking
        return model.thinking_level_map.get(self.thinking, unmapped)

    def sampling(self, model: Model) -> JsonObject:
        by_level = model.sampling_params_by_thinking_level.get(self.thinking, {})
        return model.sampling_params | by_level


class Framing(Protocol):
    """Cuts a body into the JSON texts of its events. Raises `ValueError`."""

    def feed(self, chunk: bytes) -> list[bytes]: ...

    def end(self) -> list[bytes]: ...


class Decoder(Protocol):
    def feed(self, event: JsonObject) -> bool:
        """Take one event and say whether it was progress, not a ping. Raises `ModelError`."""

    def end(self, said_done: bool) -> bool:
        """The stream is over. Say whether the reply is whole."""

    @property
    def over(self) -> bool:
        """Whether the protocol's last event has arrived."""


def base(model: Model) -> str:
    return model.base_url.rstrip("/")


def under_v1(model: Model) -> str:
    """For servers whose address is given both with and without its version."""
    return base(model).removesuffix("/v1") + "/v1"


def bearer(key: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def data_url(image: Image) -> str:
    return f"data:{image.mime_type};base64,{image.data}"


class Wire(Struct, frozen=True, kw_only=True):
    url: Callable[[Model], str]
    fields: Callable[[Model, Prompt, Tuning], JsonObject]
    """The body without the exchanges. Under `messages` it may hold any that precede them."""
    messages: Callable[[Model, Exchange, JsonObject | None], list[JsonObject]]
    """One exchange, with the cache mark on its last block."""
    limit_output: Callable[[Model, JsonObject, int], None]
    """Changes the body's top level so that the server bills at most this much output."""
    decoder: Callable[[Reply], Decoder]
    root: Callable[[Model], str] = base
    """The address under which the server has `/models`."""
    headers: Callable[[str | None], dict[str, str]] = bearer
    """From the key."""
    history: tuple[str, ...] = ("messages",)
    """The path to the messages in a body."""
    call_ids: CallIds = "any"
    framing: Callable[[], Framing] = EventStream
    session_header: str = ""


def session_headers(model: Model, session_id: str) -> dict[str, str]:
    """Some services route by the session, so that a request finds the cache of the one before."""
    wanted = model.compat.send_session_affinity_headers
    name = model.compat.session_header or wire_for(model).session_header
    if not session_id or not (name if wanted is None else wanted):
        return {}
    return {name.lower() or "x-session-affinity": quote(session_id)}


def load_all() -> None:
    for api in PROTOCOLS:
        _load(api)


def wire_for(model: Model) -> Wire:
    if model.api not in PROTOCOLS:
        raise InputError(
            f"{model} uses the protocol {model.api!r}; set `api` to one of {', '.join(PROTOCOLS)}."
        )
    return _load(model.api)


def _load(api: str) -> Wire:
    wire: Wire = importlib.import_module(f"{__name__}.{api.replace('-', '_')}").WIRE
    return wire
