"""Files that the user gives with a prompt."""

import base64
from collections.abc import Iterable
from pathlib import Path

from dexter.ai.images import MAX_SOURCE_BYTES, looks_like_image, prepare_image
from dexter.ai.messages import Image
from dexter.system.errors import InputError
from dexter.system.files import as_text, read_user_bytes

Attachment = str | Path | Image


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
            text += f'<file name="{path}">\n{as_text(data, str(path)).rstrip()}\n</file>\n'
    return text, images
