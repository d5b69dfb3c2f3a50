"""The Vercel AI Gateway's own list, in dollars for a token."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from dexter.ai.catalog.sources import (
    Id,
    Offer,
    Offers,
    Rates,
    Tokens,
    by_the_million,
    offers_in,
    price,
    whole_page,
)

URL = "https://ai-gateway.vercel.sh/v1/models"


class _Bracket(Struct):
    cost: float
    min: Tokens = 0


class _Pricing(Struct):
    input: float | None = None
    output: float | None = None
    input_cache_read: float | None = None
    input_cache_write: float | None = None
    input_tiers: list[_Bracket] = []
    output_tiers: list[_Bracket] = []
    input_cache_read_tiers: list[_Bracket] = []
    input_cache_write_tiers: list[_Bracket] = []


class _Model(Struct):
    id: Id
    type: str
    name: str = ""
    context_window: Tokens = 0
    max_tokens: Tokens | None = None
    tags: list[str] = []
    pricing: _Pricing = msgspec.field(default_factory=_Pricing)


def read(data: bytes, lists: Iterable[str]) -> Offers:
    return {"vercel-ai-gateway": list(offers_in(whole_page(data), _Model, _offer))}


def _offer(model: _Model) -> Offer | None:
    if model.type != "language" or "tool-use" not in model.tags:
        return None
    listed = model.pricing
    ladders = (
        (listed.input, listed.input_tiers),
        (listed.output, listed.output_tiers),
        (listed.input_cache_read, listed.input_cache_read_tiers),
        (listed.input_cache_write, listed.input_cache_write_tiers),
    )

    def rates(prompt_tokens: int) -> Rates:
        """Each rate has brackets of its own, which begin at `min`."""
        reached = (
            max(((b.min, b.cost) for b in brackets if b.min <= prompt_tokens), default=(0, base))
            for base, brackets in ladders
        )
        return by_the_million(*(rate for _, rate in reached))

    starts = sorted({bracket.min for _, brackets in ladders for bracket in brackets} - {0})
    return Offer(
        id=model.id,
        name=model.name,
        reasoning="reasoning" in model.tags,
        sees="vision" in model.tags,
        window=model.context_window,
        max_tokens=model.max_tokens or 0,
        price=price(model.id, rates(0), [(start - 1, rates(start)) for start in starts]),
    )
