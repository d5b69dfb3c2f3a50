"""The settings that shape an agent's behaviour, as settings.json spells them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from dexter.ai.wire import CacheRetention

Count = Annotated[int, Meta(ge=0)]


class RetryPolicy(Struct, frozen=True, rename="camel"):
    enabled: bool = True
    max_retries: Count = 3
    base_delay_ms: Count = 2000
    max_agent_delay_ms: Count = 60_000
    wait_out: bool = False
    """An outage, a rate limit or a quota that resets is retried for as long as it lasts."""


class CompactionPolicy(Struct, frozen=True, rename="camel"):
    enabled: bool = True
    reserve_tokens: Count = 16_384
    keep_recent_tokens: Count = 20_000


class Policy(Struct, frozen=True, kw_only=True, rename="camel"):
    retry: RetryPolicy = RetryPolicy()
    compaction: CompactionPolicy = CompactionPolicy()
    http_idle_timeout_ms: Count | Literal["disabled"] | None = None
    thinking_budgets: dict[str, int] = {}
    cache_retention: CacheRetention = "short"
    cache_warming: Literal["off", "streaming", "idle"] = "off"
    fallback_models: tuple[str, ...] = ()
