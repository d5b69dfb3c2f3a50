"""pi's own image API. It has no output limit."""

import msgspec

from dexter.ai.media.jobs import LARGEST_IMAGE_TOKENS, Drawing, Picture, Request, declined
from dexter.ai.media.model import MediaModel
from dexter.ai.messages import Text
from dexter.system.jsontext import JsonObject


def request(model: MediaModel, job: Drawing) -> Request:
    blocks = msgspec.to_builtins([Text(job.prompt), *job.images])
    body: JsonObject = {"model": model.id, "context": {"input": blocks}}
    if job.aspect_ratio:
        body["options"] = {"aspectRatio": job.aspect_ratio}
    return Request("image", body, LARGEST_IMAGE_TOKENS, bounded=False)


def answer(payload: JsonObject, job: Drawing) -> Picture:
    if images := [block for block in payload["output"] if block["type"] == "image"]:
        return Picture.decoded(images[-1]["data"])
    raise declined(" ".join(block.get("text", "") for block in payload["output"]))
