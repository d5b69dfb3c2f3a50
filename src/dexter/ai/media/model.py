"""A model that makes images or classifies."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from dexter.ai.model import Model, Price
from dexter.system.jsontext import JsonObject

Dollars = Annotated[float, Meta(ge=0, le=1e9)]


class PerImage(Struct, frozen=True):
    default: Dollars
    """For an image of the default size, which is the only one that we ask for."""


class MediaPrice(Price, frozen=True, kw_only=True):
    image_output: Dollars = 0
    """For a million of the output tokens that are the image."""
    per_image: PerImage | None = None
    """In place of `image_output`."""

    @property
    def free(self) -> bool:
        return not (self.input or self.output or self.image_output or self.per_image)

    @property
    def omits_output(self) -> bool:
        """Right for a classifier. No vendor charges for a prompt and gives the image away."""
        return not (self.free or self.output or self.image_output or self.per_image)


class MediaModel(Model, frozen=True, kw_only=True):
    cost: MediaPrice | None = None
    output: tuple[str, ...] = ("image",)
    """With `text` if an image model can also write."""

    @property
    def routes(self) -> JsonObject:
        """The part of a body that tells OpenRouter which providers it may choose."""
        routing = self.compat.open_router_routing
        return {"provider": routing} if routing else {}

    @property
    def as_chat(self) -> Model:
        """Every protocol here takes its key as chat completions do."""
        return replace(self, api="openai-completions")
