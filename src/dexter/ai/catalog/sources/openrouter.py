"""OpenRouter's own list, in dollars for a token."""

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

URL = "https://openrouter.ai/api/v1/models"


class _Pricing(Struct):
    prompt: float | None = None
    completion: float | None = None
    input_cache_read: float | None = None
    input_cache_write: float | None = None
    min_prompt_tokens: Tokens | None = None
    overrides: "list[_Pricing]" = []

    @property
    def rates(self) -> Rates:
        cache = self.input_cache_read, self.input_cache_write
        return by_the_million(self.prompt, self.completion, *cache)


class _Architecture(Struct):
    input_modalities: list[str] = []
    output_modalities: tuple[str, ...] = ("text",)


class _Limits(Struct):
    context_length: Tokens | None = None
    max_completion_tokens: Tokens | None = None


class _Reasoning(Struct):
    mandatory: bool = False
    supported_efforts: list[str | None] | None = None


class _Model(Struct):
    id: Id
    architecture: _Architecture
    pricing: _Pricing
    name: str = ""
    context_length: Tokens | None = None
    top_provider: _Limits = msgspec.field(default_factory=_Limits)
    supported_parameters: list[str] = []
    reasoning: _Reasoning | None = None


def read(data: bytes, lists: Iterable[str]) -> Offers:
    return {"openrouter": list(offers_in(whole_page(data), _Model, _offer))}


def _offer(model: _Model) -> Offer | None:
    answers = "text" in model.architecture.output_modalities
    if "tools" not in model.supported_parameters or not answers or model.id.endswith(":batch"):
        return None
    overrides, thinking = model.pricing.overrides, model.reasoning or _Reasoning()
    tiers = [(o.min_prompt_tokens, o.rates) for o in overrides if o.min_prompt_tokens]
    efforts = thinking.supported_efforts or []
    return Offer(
        id=model.id,
        name=model.name,
        reasoning="reasoning" in model.supported_parameters,
        sees="image" in model.architecture.input_modalities,
        window=model.top_provider.context_length or model.context_length or 0,
        max_tokens=model.top_provider.max_completion_tokens or 0,
        price=price(model.id, model.pricing.rates, tiers),
        efforts=(*efforts, "none") if efforts and not thinking.mandatory else tuple(efforts),
    )
