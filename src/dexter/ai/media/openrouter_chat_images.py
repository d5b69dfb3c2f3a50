"""Images from OpenRouter's chat completions, where an image counts among the output tokens."""

from dexter.ai import failures
from dexter.ai.media.jobs import Drawing, Picture, Request, declined
from dexter.ai.media.model import MediaModel
from dexter.system.jsontext import JsonObject

_OUTPUT_TOKENS = 8192
"""For an image of the default size, and the thinking before it."""


def request(model: MediaModel, job: Drawing) -> Request:
    content = [{"type": "text", "text": job.prompt}, *job.image_parts]
    body: JsonObject = {
        "model": model.id,
        "messages": [{"role": "user", "content": content}],
        "modalities": list(model.output),
        "max_completion_tokens": _OUTPUT_TOKENS,
        **model.routes,
    }
    if job.aspect_ratio:
        body["image_config"] = {"aspect_ratio": job.aspect_ratio}
    # A model that cannot write is an image service behind this API, and no token limit holds it.
    return Request("chat/completions", body, _OUTPUT_TOKENS, bounded="text" in model.output)


def answer(payload: JsonObject, job: Drawing) -> Picture:
    choice = payload["choices"][0]
    if choice.get("error"):
        raise failures.from_payload(choice)
    message = choice.get("message") or {}
    if images := message.get("images"):  # any before the last are sketches from its thinking
        where = images[-1]["image_url"]
        return Picture.decoded(where if isinstance(where, str) else where["url"])
    reason = choice.get("native_finish_reason") or choice.get("finish_reason")
    raise declined(message.get("refusal") or message.get("content") or reason)
