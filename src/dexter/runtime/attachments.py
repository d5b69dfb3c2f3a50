"""Files that the user gives with a prompt."""

import base64
import re
from collections.abc import Iterable
from pathlib import Path

from dexter.ai.image_types import MAX_SOURCE_BYTES, looks_like_image
from dexter.ai.images import prepare_image
from dexter.ai.messages import Image, UserMessage, blocks_of, text_of
from dexter.system.errors import InputError
from dexter.system.files import as_text, read_user_bytes
from dexter.system.patterns import lazy

Attachment = str | Path | Image
_ATTACHED = lazy(r'<file name="([^"\n]*)">.*?</file>\n', re.DOTALL)


def attach(paths: Iterable[Path], pasted: Iterable[Image]) -> tuple[str, list[Image]]:
    """The text that precedes the prompt, and the images."""
    try:
        text, images = "", [prepare_image(base64.b64decode(image.data)) for image in pasted]
    except ValueError as reason:
        raise InputError(f"Cannot attach an image: {reason}.") from reason
    for path in paths:
        data = read_user_bytes(path, MAX_SOURCE_BYTES)
        if looks_like_image(data):
            try:
                images.append(prepare_image(data))
            except ValueError as reason:
                raise InputError(f"Cannot attach {path}: {reason}.") from reason
            text += f'<file name="{path}">(attached as an image)</file>\n'
        else:
            text += file_block(str(path), as_text(data, str(path)))
    return text, images


def file_block(name: str, content: str) -> str:
    return f'<file name="{name}">\n{content.rstrip()}\n</file>\n'


def typed_part(message: UserMessage) -> tuple[list[str], str]:
    """The paths of the files that are attached, and the user's own words."""
    text, paths, at = text_of(blocks_of(message)), [], 0
    while attached := _ATTACHED.match(text, at):
        paths.append(attached[1])
        at = attached.end()
    return paths, text[at:]
