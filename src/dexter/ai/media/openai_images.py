"""OpenAI's images API. Edits go as JSON too, with their images in data URLs."""

from dexter.ai.media.jobs import LARGEST_IMAGE_TOKENS, AspectRatio, Drawing, Picture, Request
from dexter.ai.media.model import MediaModel
from dexter.ai.wire import data_url
from dexter.system.jsontext import JsonObject

_SIZES: dict[AspectRatio, str] = {
    "1:1": "1024x1024",
    "3:2": "1536x1024",
    "2:3": "1024x1536",
    "4:3": "1280x960",
    "3:4": "960x1280",
    "16:9": "1536x864",
    "9:16": "864x1536",
}
_SIZED_TOKENS = 8192
"""Size and quality fix the count. GPT Image 2's dearest of these, the square, is about 7,000."""
_QUALITY = "high"
"""The default leaves the choice to the server, and newer models have dearer levels."""


def request(model: MediaModel, job: Drawing) -> Request:
    keeps_shape = job.images and not job.aspect_ratio
    size = "auto" if keeps_shape else _SIZES[job.aspect_ratio or "1:1"]
    body: JsonObject = {"model": model.id, "prompt": job.prompt, "size": size, "quality": _QUALITY}
    tokens = LARGEST_IMAGE_TOKENS if keeps_shape else _SIZED_TOKENS
    if not job.images:
        return Request("images/generations", body, tokens)
    body["images"] = [{"image_url": data_url(image)} for image in job.images]
    if model.compat.supports_store:  # or OpenAI may keep the images for 30 days
        body["store"] = False
    return Request("images/edits", body, tokens)


def answer(payload: JsonObject, job: Drawing) -> Picture:
    made = payload["data"][0]
    return Picture.decoded(made.get("b64_json") or made["url"])
