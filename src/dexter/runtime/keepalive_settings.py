"""The part of settings.json that is about `dexter keepalive`. Each field has a flag of its name."""

from typing import Annotated

from msgspec import Meta, Struct

DEFAULT_WORKERS_PER_HOUR = 6
Dollars = Annotated[float, Meta(gt=0, lt=1e15)]
Count = Annotated[int, Meta(gt=0, lt=10**15)]


class RollingCaps(Struct, frozen=True, kw_only=True, rename="camel"):
    """They hold for a repository, across runs. None means no cap."""

    max_workers_per_hour: Count = DEFAULT_WORKERS_PER_HOUR
    max_cost_per_hour: Dollars | None = None
    max_cost_per_day: Dollars | None = None
    max_tokens_per_hour: Count | None = None
    max_tokens_per_day: Count | None = None


class KeepaliveSettings(RollingCaps, frozen=True, kw_only=True):
    check: str | None = None
    heal_retries: Annotated[int, Meta(ge=0)] = 0
    max_item_cost: Dollars | None = None
    max_item_tokens: Count | None = None
    notify: str | None = None
