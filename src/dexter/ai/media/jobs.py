"""What is asked of an image model or a classifier, and what comes back."""

import base64
from collections.abc import Mapping
from typing import Literal, get_args

from msgspec import Struct

from dexter.ai.failures import Fault, ModelError
from dexter.ai.image_types import media_type
from dexter.ai.messages import Image
from dexter.ai.wire import data_url
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line

AspectRatio = Literal["1:1", "3:2", "2:3", "4:3", "3:4", "16:9", "9:16"]
MAX_PROMPT_CHARS = 32_000
MAX_INPUT_IMAGES = 16
MAX_LABELS = 255
"""These three are OpenAI's limits."""
MAX_TEXT_BYTES = 4 * 1024 * 1024
LARGEST_IMAGE_TOKENS = 24_000
"""GPT Image 2's largest size at high quality takes fewer, and we know of none that takes more."""
VERDICT_TOKENS = 4096
"""A classifier writes no text, but some count a few tokens of output for each label."""
QUESTION = "label"
"""The protocols take several questions, by name. We ask one."""
_SVG_HEAD_BYTES = 4096


class Request(Struct, frozen=True):
    path: str
    """After the model's `baseUrl`."""
    body: JsonObject
    max_output: int
    """Tokens."""
    bounded: bool = True
    """Whether the body holds the server to `max_output`."""
    envelope: str = ""
    """The field in which the answer is wrapped."""
    above: str = ""
    """An end of `baseUrl` that `path` replaces, if it is there."""


class Drawing(Struct, frozen=True):
    prompt: str
    images: tuple[Image, ...] = ()
    aspect_ratio: AspectRatio | None = None

    def __post_init__(self) -> None:
        if not self.prompt.strip():
            raise InputError("The prompt is empty; describe the image.")
        if len(self.prompt) > MAX_PROMPT_CHARS:
            raise InputError(f"The prompt is over {MAX_PROMPT_CHARS:,} characters; shorten it.")
        if self.aspect_ratio not in (None, *get_args(AspectRatio)):
            raise InputError(f"`aspect_ratio` must be one of {', '.join(get_args(AspectRatio))}.")

    @property
    def image_parts(self) -> list[JsonObject]:
        return [{"type": "image_url", "image_url": {"url": data_url(one)}} for one in self.images]


class Picture(Struct, frozen=True):
    data: bytes
    mime_type: str

    @classmethod
    def decoded(cls, encoded: str) -> "Picture":
        """From base64, bare or in a data URL. A link is not followed: it leads to another host."""
        if encoded.startswith(("http:", "https:")):
            raise ModelError(f"The server sent a link, {one_line(encoded, 2000)}", Fault.FATAL)
        data = base64.b64decode(encoded.rpartition(",")[2])
        kind = media_type(data) or ("image/svg+xml" if b"<svg" in data[:_SVG_HEAD_BYTES] else None)
        if not kind:
            raise ValueError("it is no PNG, JPEG, GIF, WebP or SVG image")
        return cls(data, kind)


class Question(Struct, frozen=True):
    instructions: str
    labels: dict[str, str]
    """Each with its meaning, which may be empty."""
    text: str = ""

    def __post_init__(self) -> None:
        named = all(label.strip() for label in self.labels)
        if not named or not 2 <= len(self.labels) <= MAX_LABELS:
            raise InputError(f"Give 2 to {MAX_LABELS} labels, as texts that differ.")

    def verdict(self, label: str, probabilities: Mapping[str, float]) -> "Verdict":
        """Raises ValueError unless the server has answered this question."""
        if strays := {label, *probabilities} - self.labels.keys():
            raise ValueError(f"{strays.pop()!r} is none of the labels")
        if not all(0 <= chance <= 1 for chance in probabilities.values()):
            raise ValueError("a probability is not between 0 and 1")
        ranked = sorted(probabilities.items(), key=lambda pair: -pair[1])
        return Verdict(label, {name: float(chance) for name, chance in ranked})


class Verdict(Struct, frozen=True):
    label: str
    probabilities: dict[str, float]
    """Only those that the server gave, highest first."""


def declined(said: object = "") -> ModelError:
    words = f": {one_line(str(said), 500)}" if said else ""
    return ModelError(f"The model declined{words}", Fault.FATAL)
