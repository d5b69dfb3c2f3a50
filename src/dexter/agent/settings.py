"""The settings that shape an agent's behaviour, as settings.json spells them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from dexter.ai.wire import CacheRetention

Count = Annotated[int, Meta(ge=0)]


class RetrySettings(Struct, frozen=True, rename="camel"):
    enabled: bool = True
    """Whether a request is repeated after an outage or a rate limit."""
    max_retries: Count = 3
    """The most retries of one request."""
    base_delay_ms: Count = 2000
    """The longest first wait, in milliseconds. It doubles with each retry."""
    max_agent_delay_ms: Count = 60_000
    """The longest that the doubling wait grows, in milliseconds."""
    wait_out: bool = False
    """Whether an outage, a rate limit or a quota that resets is retried for as long as it lasts."""


class CompactionSettings(Struct, frozen=True, rename="camel"):
    enabled: bool = True
    """Whether room is made as the window fills. If not, a full window ends the run."""
    reserve_tokens: Count = 16_384
    """Room to keep free in the window, up to a quarter of it."""
    keep_recent_tokens: Count = 20_000
    """How much of the latest conversation stays whole, up to a quarter of the window."""


class AgentSettings(Struct, frozen=True, kw_only=True, rename="camel"):
    retry: RetrySettings = RetrySettings()
    """How failed requests are retried."""
    compaction: CompactionSettings = CompactionSettings()
    """How a conversation is kept within the model's window."""
    http_idle_timeout_ms: Count | Literal["disabled"] | None = None
    """The longest silence of a model: by default 5 minutes, on loopback 30. 0 means no limit."""
    thinking_budgets: dict[str, int] = {}
    """Tokens for each thinking level, for models that take a budget."""
    cache_retention: CacheRetention = "short"
    """How long providers are asked to cache the prompt. `long` can make writes dearer."""
    cache_warming: Literal["off", "streaming", "idle"] = "off"
    """`streaming` keeps the cache alive while the agent works, and `idle` also between prompts."""
    fallback_models: tuple[str, ...] = ()
    """Models that stand in, in this order, while the chosen one is out of service."""
