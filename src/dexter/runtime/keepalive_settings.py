"""The part of settings.json that is about `dexter keepalive`. Each field has a flag of its name."""

from typing import Annotated

from msgspec import Meta, Struct

DEFAULT_WORKERS_PER_HOUR = 6
Dollars = Annotated[float, Meta(gt=0, lt=1e15)]
Count = Annotated[int, Meta(gt=0, lt=10**15)]


class RollingCaps(Struct, frozen=True, kw_only=True, rename="camel"):
    """They hold for a repository, across runs. None means no cap."""

    max_workers_per_hour: Count = DEFAULT_WORKERS_PER_HOUR
    """The most workers that start in any hour. A retry is a worker."""
    max_cost_per_hour: Dollars | None = None
    """The most US dollars spent in any hour, across the repository's runs."""
    max_cost_per_day: Dollars | None = None
    """The most US dollars spent in any 24 hours, across the repository's runs."""
    max_tokens_per_hour: Count | None = None
    """The most tokens used in any hour, across the repository's runs."""
    max_tokens_per_day: Count | None = None
    """The most tokens used in any 24 hours, across the repository's runs."""


class KeepaliveSettings(RollingCaps, frozen=True, kw_only=True):
    check: str | None = None
    """A shell command that must pass for every item."""
    heal_retries: Annotated[int, Meta(ge=0)] = 0
    """Further attempts at an item that has failed."""
    max_item_cost: Dollars | None = None
    """The most US dollars for one item, with its retries."""
    max_item_tokens: Count | None = None
    """The most tokens for one item, with its retries."""
    notify: str | None = None
    """A shell command that runs when an item is done or blocked, and at a cap."""
