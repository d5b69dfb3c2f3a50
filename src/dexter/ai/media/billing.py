"""What a request for an image or a label can cost, and what it did."""

from typing import Any

from msgspec.structs import replace

from dexter.ai.media.jobs import Request
from dexter.ai.media.model import MediaModel, MediaPrice
from dexter.ai.messages import Cost, Usage
from dexter.ai.model import PER_MILLION
from dexter.system.jsontext import JsonObject

# Each protocol's path to a figure in its `usage`.
_INPUT = ("input_tokens", "prompt_tokens", "input", "prompt_eval_count")
_OUTPUT = ("output_tokens", "completion_tokens", "output", "eval_count")
_CACHE_READ, _CACHE_WRITE = ("cacheRead",), ("cacheWrite",)
_READ_OF_INPUT = ("input_tokens_details.cached_tokens", "prompt_tokens_details.cached_tokens")
_WRITTEN_OF_INPUT = (
    "input_tokens_details.cache_write_tokens",
    "prompt_tokens_details.cache_write_tokens",
)
_IMAGE_OUTPUT = (
    "output_tokens_details.image_tokens",
    "completion_tokens_details.image_tokens",
    "imageOutput",
)
_COST = ("cost", "cost.total")
_UPSTREAM_COST = ("cost_details.upstream_inference_cost",)
_BEYOND_BELIEF = 1e12


def ceiling(model: MediaModel, request: Request) -> MediaPrice | None:
    """Rates at which the request's tokens cost no less than its bill. None if there are none."""
    listed = model.cost
    if listed is None or not (request.bounded or listed.per_image or listed.free):
        return None
    flat = listed.per_image.default / request.max_output / PER_MILLION if listed.per_image else 0
    least = 0 if listed.per_image else listed.image_output
    tiers = tuple(replace(tier, output=max(tier.output, least) + flat) for tier in listed.tiers)
    return replace(listed, output=max(listed.output, least) + flat, tiers=tiers)


def usage_of(model: MediaModel, payload: JsonObject) -> Usage | None:
    """None if the server has not said enough."""
    said = payload if model.api == "ollama-chat" else payload.get("usage")
    listed = model.cost
    usage, cost = _counts(said), _figure(said, _COST)
    if isinstance(said, dict) and said.get("is_byok"):  # `cost` is then only OpenRouter's fee
        upstream = _figure(said, _UPSTREAM_COST)
        cost = None if upstream is None else upstream + (cost or 0)
    if cost is None and not usage.prompt + usage.output:
        return None
    if cost is None and listed:
        # Output that is not told apart counts as the image, which is the dearer.
        drawn = min(usage.output, int(_figure(said, _IMAGE_OUTPUT) or usage.output))
        drawn = drawn if listed.per_image or listed.image_output else 0
        by_token = drawn * listed.image_output * PER_MILLION
        cost = model.priced(replace(usage, output=usage.output - drawn)).cost.total
        cost += listed.per_image.default if listed.per_image else by_token
    return replace(usage, cost=Cost(total=cost or 0, unknown=cost is None))


def _counts(said: Any) -> Usage:
    def count(paths: tuple[str, ...]) -> int:
        return int(_figure(said, paths) or 0)

    fresh = count(_INPUT)
    fresh -= (written := min(fresh, count(_WRITTEN_OF_INPUT)))
    fresh -= (read := min(fresh, count(_READ_OF_INPUT)))
    return Usage(fresh, count(_OUTPUT), read + count(_CACHE_READ), written + count(_CACHE_WRITE))


def _figure(said: Any, paths: tuple[str, ...]) -> float | None:
    for path in paths:
        value = said
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if isinstance(value, int | float) and 0 <= value < _BEYOND_BELIEF:
            return value
    return None
