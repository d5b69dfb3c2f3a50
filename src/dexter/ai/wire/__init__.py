"""One module for each wire protocol, loaded on first use."""

import importlib
from typing import Literal, Protocol, cast

from msgspec import Struct

from dexter.ai.model import Model, ThinkingLevel
from dexter.ai.prompt import Exchange, Prompt
from dexter.ai.reply import Reply
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject

PROTOCOLS = {
    "openai-completions": "openai_completions",
    "anthropic-messages": "anthropic_messages",
}
CacheRetention = Literal["none", "short", "long"]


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


class Decoder(Protocol):
    def feed(self, event: JsonObject) -> bool:
        """Take one event and say whether it was progress, not a ping. Raises `ModelError`."""

    def end(self, said_done: bool) -> bool:
        """The stream is over. Say whether the reply is whole."""

    @property
    def over(self) -> bool:
        """Whether the protocol's last event has arrived."""


class Wire(Protocol):
    """What a protocol's module offers."""

    def root(self, model: Model) -> str:
        """The address under which the server has `/models`."""

    def url(self, model: Model) -> str: ...

    def headers(self, key: str | None) -> dict[str, str]: ...

    def fields(self, model: Model, prompt: Prompt, tuning: Tuning) -> JsonObject:
        """The body without the exchanges. `messages` holds any that precede them."""

    def messages(
        self, model: Model, exchange: Exchange, mark: JsonObject | None
    ) -> list[JsonObject]:
        """One exchange, with the cache mark on its last block."""

    def limit_output(self, model: Model, fields: JsonObject, tokens: int) -> None:
        """Change the body so that the server bills at most `tokens` of output."""

    def decoder(self, reply: Reply) -> Decoder: ...


def load_all() -> None:
    for module in PROTOCOLS.values():
        importlib.import_module(f"{__name__}.{module}")


def wire_for(model: Model) -> Wire:
    if model.api not in PROTOCOLS:
        raise InputError(
            f"{model} uses the protocol {model.api!r}; set `api` to {' or '.join(PROTOCOLS)}."
        )
    return cast(Wire, importlib.import_module(f"{__name__}.{PROTOCOLS[model.api]}"))
