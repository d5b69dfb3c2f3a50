"""models.dev: every provider's models, in dollars for a million tokens."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from dexter.ai.catalog.sources import (
    Id,
    Offer,
    Offers,
    Rates,
    Tokens,
    offers_in,
    price,
)

URL = "https://models.dev/api.json"
_OLD_TIER_TOKENS = 200_000
_NAMES_AT_MODELS_DEV = {
    "fireworks": "fireworks-ai",
    "kimi-coding": "kimi-for-coding",
    "together": "togetherai",
    "vercel-ai-gateway": "vercel",
    "zai-coding-cn": "zhipuai-coding-plan",
}
_APIS_OF_SDKS = {
    "@ai-sdk/anthropic": "anthropic-messages",
    "@ai-sdk/google": "google-generative-ai",
    "@ai-sdk/openai": "openai-responses",
    "@ai-sdk/openai-compatible": "openai-completions",
}


class _Modalities(Struct):
    input: list[str] = []
    output: tuple[str, ...] = ("text",)


class _Threshold(Struct):
    size: Tokens
    type: str = "context"


class _Cost(Struct):
    input: float | None = None
    output: float | None = None
    cache_read: float | None = None
    cache_write: float | None = None
    tier: _Threshold | None = None
    tiers: "list[_Cost]" = []
    context_over_200k: "_Cost | None" = None

    @property
    def rates(self) -> Rates:
        return self.input, self.output, self.cache_read, self.cache_write


class _Limit(Struct):
    context: Tokens
    output: Tokens = 0
    input: Tokens = 0


class _Option(Struct):
    type: str
    values: list[str | None] = []


class _Route(Struct):
    npm: str = ""
    api: str = ""


class _Model(Struct):
    id: Id
    limit: _Limit
    name: str = ""
    tool_call: bool = False
    reasoning: bool = False
    reasoning_options: list[_Option] = []
    modalities: _Modalities = msgspec.field(default_factory=_Modalities)
    cost: _Cost = msgspec.field(default_factory=_Cost)
    provider: _Route | None = None
    status: str = ""


class _Provider(Struct):
    models: dict[str, msgspec.Raw] = {}


def read(data: bytes, lists: Iterable[str]) -> Offers:
    providers = msgspec.json.decode(data, type=dict[str, _Provider])
    return {
        name: list(offers_in(provider.models.values(), _Model, _offer))
        for name in lists
        if (provider := providers.get(_NAMES_AT_MODELS_DEV.get(name, name)))
    }


def _offer(model: _Model) -> Offer | None:
    if not model.tool_call or "text" not in model.modalities.output:
        return None
    cost, route = model.cost, model.provider or _Route()
    if route.api:  # it lives at another address than its provider
        return None
    tiers = [(t.tier.size, t.rates) for t in cost.tiers if t.tier and t.tier.type == "context"]
    if cost.context_over_200k and not tiers:
        tiers = [(_OLD_TIER_TOKENS, cost.context_over_200k.rates)]
    options = {option.type: option.values for option in model.reasoning_options}
    efforts = options.get("effort", [])
    return Offer(
        id=model.id,
        name=model.name,
        reasoning=model.reasoning,
        sees="image" in model.modalities.input,
        window=model.limit.input or model.limit.context,
        max_tokens=model.limit.output,
        price=price(model.id, cost.rates, tiers),
        efforts=(*efforts, "none") if efforts and "toggle" in options else tuple(efforts),
        api=_APIS_OF_SDKS.get(route.npm, route.npm),
        retired=model.status == "deprecated",
    )
