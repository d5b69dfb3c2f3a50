"""Making what a tool returned or raised into an output that a model or a program can take."""

import base64
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from dexter.agent import truncation
from dexter.agent.tool import ToolError, ToolOutput
from dexter.ai.images import prepare_image
from dexter.ai.messages import Image, Text
from dexter.system import debuglog, jsontext
from dexter.system.errors import LimitReached
from dexter.system.text import byte_length, well_formed


def checked(output: object) -> ToolOutput:
    if isinstance(output, str):
        return ToolOutput(output)
    if not isinstance(output, ToolOutput) or not isinstance(output.text, str):
        raise TypeError("a tool must return a str or a ToolOutput")
    if not all(isinstance(image, Image) for image in output.images):
        raise TypeError("a tool's images must be dexter.messages.Image values")
    return replace(output, details=as_json(output.details))


def from_folder(error: str, cwd: Path) -> str:
    """With a short name for the file that it opens with, since models copy paths from errors."""
    opening = rf"\A(Not \w+: )?{re.escape(str(cwd))}(?:/|( ))"
    return re.sub(opening, lambda found: (found[1] or "") + (". " if found[2] else ""), error)


def of_failure(name: str, error: BaseException) -> ToolOutput:
    if isinstance(error, ToolError):
        capped = isinstance(error.__context__, LimitReached)
        return ToolOutput(str(error), is_error=True, _capped=capped)
    if isinstance(error, OSError):
        where = f": {error.filename}" if error.filename else ""
        cause = error.strerror or str(error) or type(error).__name__
        return ToolOutput(cause + where, is_error=True)
    return ToolOutput(f"{name} failed: {debuglog.record(error)}", is_error=True)


def for_model(output: ToolOutput, name: str, ignored: list[str], room: int) -> ToolOutput:
    """Cut to `room` bytes, with a note on the arguments that the tool `name` has `ignored`."""
    images, notes = _valid_images(output.images)
    if ignored:
        notes.append(f"({name} ignored unknown arguments: {', '.join(ignored)}.)")
    budget = min(room, truncation.MAX_RESULT_BYTES * (output._parts or 1))
    text = truncation.capped(well_formed("\n".join([output.text, *notes])), budget, output._parts)
    return replace(output, text=text, images=images)


def for_program(output: ToolOutput) -> ToolOutput:
    """Whole or not at all."""
    text, most = well_formed(output.text), truncation.MAX_PROGRAM_BYTES
    if byte_length(text) > most + truncation.NOTE_BYTES:
        return ToolOutput(truncation.too_large("The call ran, but its output", most), is_error=True)
    return replace(output, text=text)


def as_json(details: Any) -> Any:
    return jsontext.scrub(msgspec.to_builtins(details, enc_hook=str))


def _valid_images(images: Iterable[Image]) -> tuple[tuple[Image, ...], list[str]]:
    valid, notes = [], []
    for image in images:
        try:
            valid.append(prepare_image(base64.b64decode(image.data)))
        except ValueError as reason:
            notes.append(f"(An image is left out: {reason}.)")
    return tuple(valid), notes


def content(output: ToolOutput) -> tuple[Text | Image, ...]:
    return (Text(output.text), *output.images)
