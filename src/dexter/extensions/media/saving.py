"""Keeping an image that has been paid for, without touching another file."""

import io
import os
from pathlib import Path

import PIL.Image

from dexter.agent.tool import ToolError
from dexter.agent.truncation import SPILL_KEEP_SECONDS
from dexter.ai.media.jobs import Picture
from dexter.system.files import replace_file
from dexter.system.locks import locked_path
from dexter.system.paths import Place

_FORMATS = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".webp": "webp"}
_QUALITY = 95


def require_room(path: Path) -> None:
    """What can be known before money is spent."""
    if path.suffix.lower() not in _FORMATS:
        raise ToolError(f"The path must end in one of {', '.join(_FORMATS)}.")
    if os.path.lexists(path):
        raise ToolError(f"{path} exists, and no file is replaced; choose another name.")
    folder = next(parent for parent in path.parents if os.path.lexists(parent))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ToolError(f"{folder} is not a folder that can be written to; choose another path.")


def save_new(path: Path, picture: Picture) -> None:
    """In the format that the name promises. Raises OSError or ValueError."""
    data, wanted = picture.data, _FORMATS[path.suffix.lower()]
    if picture.mime_type != f"image/{wanted}":
        try:
            source = PIL.Image.open(io.BytesIO(data)).convert("RGBA")
            if wanted == "jpeg":
                source = PIL.Image.alpha_composite(
                    PIL.Image.new("RGBA", source.size, "white"), source
                ).convert("RGB")
            source.save(converted := io.BytesIO(), wanted, quality=_QUALITY)
        except Exception as error:  # Pillow's decoders raise many kinds
            raise ValueError(f"this {picture.mime_type} cannot be converted") from error
        data = converted.getvalue()
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not by a rename, which would replace a file that another program has just made.
    with locked_path(path), path.open("xb") as file:
        try:
            file.write(data)
            file.flush()
        except OSError:
            path.unlink()
            raise


def rescue(picture: Picture) -> str:
    """Put it in our own folder. Returns a sentence on where it is."""
    suffix = picture.mime_type.removeprefix("image/").removesuffix("+xml")
    path = Place.SPILL.path / f"image-{os.urandom(6).hex()}.{suffix}"
    try:
        replace_file(path, picture.data)
    except OSError as error:
        return f"No other copy could be saved ({error.strerror}), so it is only in this result."
    return f"Copy it from {path}, where it stays for {SPILL_KEEP_SECONDS // 86400} days."
