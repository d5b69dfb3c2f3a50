"""A model: where it lives, what it can do and what it costs."""

import math
from typing import Literal, get_args
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from dexter.ai.compat import Compat
from dexter.ai.messages import AssistantMessage, Cost, Usage
from dexter.system.jsontext import JsonObject

ThinkingLevel = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]
THINKING_LEVELS: tuple[ThinkingLevel, ...] = get_args(ThinkingLevel)
_OPT_IN_LEVELS = ("xhigh", "max")
PER_MILLION = 1e-6
HOUR_CACHE_WRITE_FACTOR = 2
"""Writing to the one-hour cache costs this many times the input price."""


class Rates(Struct, frozen=True, kw_only=True, rename="camel"):
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None

    def __post_init__(self) -> None:
        rates = self.input, self.output, self.cache_read or 0, self.cache_write or 0
        if not all(0 <= rate < math.inf for rate in rates):
            raise ValueError("a price must be a number, and not negative")


class Tier(Rates, frozen=True, kw_only=True):
    input_tokens_above: int


class Price(Rates, frozen=True, kw_only=True):
    tiers: tuple[Tier, ...] = ()

    def rates(self, prompt_tokens: int) -> Rates:
        """The highest tier that the prompt reaches prices the whole request."""
        reached = [tier for tier in self.tiers if prompt_tokens > tier.input_tokens_above]
        return max(reached, key=lambda tier: tier.input_tokens_above) if reached else self

    def dearest(self, prompt_tokens: int, hour_cache: bool) -> tuple[float, float]:
        """The most that an input and an output token can cost in a prompt of at most this size."""
        possible = [self, *(tier for tier in self.tiers if prompt_tokens > tier.input_tokens_above)]
        factor = HOUR_CACHE_WRITE_FACTOR if hour_cache else 1
        inputs = (max(r.input * factor, r.cache_read or 0, r.cache_write or 0) for r in possible)
        return max(inputs) * PER_MILLION, max(r.output for r in possible) * PER_MILLION


class Model(Struct, frozen=True, kw_only=True, rename="camel"):
    """The fields are those of a model in `models.json`, with its provider's filled in."""

    id: str
    provider: str
    api: str
    base_url: str
    name: str = ""
    reasoning: bool = False
    thinking_level_map: dict[str, str | None] = {}
    """The provider's word for each level; None for a level that the model lacks."""
    input: tuple[str, ...] = ("text",)
    cost: Price | None = None
    """None if the price is unknown."""
    prompt_cache: dict[str, float] = {}
    """Seconds that a cache entry lives, for the retentions `short` and `long`."""
    context_window: int = 128_000
    max_tokens: int = 16_384
    sampling_params: JsonObject = {}
    sampling_params_by_thinking_level: dict[str, JsonObject] = {}
    headers: dict[str, str] = {}
    compat: Compat = Compat()

    def __post_init__(self) -> None:
        if self.context_window < 1 or self.max_tokens < 1:
            raise ValueError("contextWindow and maxTokens must be positive")

    def __str__(self) -> str:
        return f"{self.provider}/{self.id}"

    @property
    def routed(self) -> bool:
        """Whether it is a router's name, for which no server exists."""
        return not self.api

    def wrote(self, message: AssistantMessage) -> bool:
        return (message.provider, message.api, message.model) == (self.provider, self.api, self.id)

    def supported_level(self, wanted: ThinkingLevel) -> ThinkingLevel:
        """The wanted level, else the next higher one that the model has, else the next lower."""
        if not self.reasoning:
            return "off"
        place = THINKING_LEVELS.index(wanted)
        for level in (*THINKING_LEVELS[place:], *reversed(THINKING_LEVELS[:place])):
            if self.thinking_level_map.get(level, None if level in _OPT_IN_LEVELS else level):
                return level
        return "off"

    def priced(self, usage: Usage) -> Usage:
        """The same counts, with their total and cost."""
        usage = replace(usage, total_tokens=usage.prompt + usage.output)
        if self.cost is None:
            return replace(usage, cost=Cost(unknown=True))
        rates = self.cost.rates(usage.prompt)
        read_rate = rates.input if rates.cache_read is None else rates.cache_read
        # Catalogs write 0 where a cache write costs the same as other input.
        short_writes = (usage.cache_write - usage.cache_write_1h) * (
            rates.cache_write or rates.input
        )
        parts = [
            usage.input * rates.input,
            usage.output * rates.output,
            usage.cache_read * read_rate,
            short_writes + usage.cache_write_1h * rates.input * HOUR_CACHE_WRITE_FACTOR,
        ]
        fresh, output, read, written = (part * PER_MILLION for part in parts)
        return replace(usage, cost=Cost(fresh, output, read, written, sum(parts) * PER_MILLION))


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    numeric = host.replace(".", "").isdigit()
    return host in ("localhost", "::1", "0.0.0.0") or (numeric and host.startswith("127."))
