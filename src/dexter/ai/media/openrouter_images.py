"""OpenRouter's images API. It has no output limit, and its listed prices are not for a request."""

from dexter.ai.media.jobs import LARGEST_IMAGE_TOKENS, Drawing, Request
from dexter.ai.media.model import MediaModel
from dexter.ai.media.openai_images import answer
from dexter.system.jsontext import JsonObject

__all__ = ["answer", "request"]
_ROUTING = ("allow_fallbacks", "data_collection", "ignore", "only", "order", "sort", "zdr")
"""The preferences for chat that this API has too."""


def request(model: MediaModel, job: Drawing) -> Request:
    body: JsonObject = {"model": model.id, "prompt": job.prompt}
    if job.aspect_ratio:
        body["aspect_ratio"] = job.aspect_ratio
    if job.images:
        body["input_references"] = job.image_parts
    if routes := {k: v for k, v in model.compat.open_router_routing.items() if k in _ROUTING}:
        body["provider"] = routes
    return Request("images", body, LARGEST_IMAGE_TOKENS, bounded=False)
