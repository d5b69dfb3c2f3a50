"""`generate_image` and `classify`: tools that ask other models than the session's."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext, ToolOutput
from dexter.guard.effects import Effect, Reads, Writes
from dexter.runtime.extension_api import ExtensionAPI
from dexter.tools.workspace import resolve

if TYPE_CHECKING:
    from dexter.extensions.media.tools import Tools

_DRAW = (
    "Generate an image, such as a picture, logo, icon or illustration, from a prompt, or edit "
    "given images, and save it as a new file. Each call costs money."
)
_CLASSIFY = (
    "Classify a text, or each of many files without reading them, under one of your labels. A "
    "small model chooses, and gives probabilities if it has them."
)


class Draw(Struct):
    prompt: str
    path: Annotated[str, Meta(description="A new .png, .jpg or .webp file")]
    images: Annotated[list[str], Meta(description="Paths of images to edit or draw on")] = []
    aspect_ratio: Literal["1:1", "3:2", "2:3", "4:3", "3:4", "16:9", "9:16"] | None = None


class Classify(Struct):
    labels: Annotated[list[str], Meta(description="Each `label` or `label: its meaning`")]
    question: str = ""
    text: str = ""
    paths: Annotated[list[str], Meta(description="Text files, in place of text")] = []


def setup(api: ExtensionAPI) -> None:
    @cache
    def tools() -> "Tools":
        from dexter.extensions.media.tools import Tools

        return Tools(api.session)

    async def draw(args: Draw, context: ToolContext) -> ToolOutput:
        return await tools().draw(args, context)

    async def classify(args: Classify, context: ToolContext) -> ToolOutput:
        return await tools().classify(args, context)

    api.register_tool(Tool("generate_image", _DRAW, Draw, draw, effects=_drawing))
    api.register_tool(
        Tool("classify", _CLASSIFY, Classify, classify, read_only=True, effects=_reading)
    )


def _drawing(args: Draw, cwd: Path) -> Iterator[Effect]:
    yield Writes(resolve(cwd, args.path, may_be_new=True))
    yield from (Reads(resolve(cwd, path)) for path in args.images)


def _reading(args: Classify, cwd: Path) -> list[Reads]:
    return [Reads(resolve(cwd, path)) for path in args.paths]
