"""Images are checked and shrunk as they enter, because one bad image blocks every later request."""

import base64
import io
import warnings
import zlib

from dexter.ai.image_types import MAX_SOURCE_BYTES, media_type
from dexter.ai.messages import Image

MAX_SIDE_PIXELS = 2000
MAX_IMAGE_BYTES = 3 * 1024 * 1024
"""As base64 this stays under Anthropic's 5 MB."""
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_JPEG_QUALITY = 80
_MAX_PNG_EXTRAS = 1000


def prepare_image(data: bytes) -> Image:
    """An image that every provider accepts. Raises ValueError with the reason otherwise."""
    import PIL.Image
    import PIL.ImageOps

    if len(data) > MAX_SOURCE_BYTES:
        raise ValueError(f"it is larger than {MAX_SOURCE_BYTES >> 20} MB")
    if media_type(data) == "image/png":
        data = _without_damaged_extras(data)
    try:
        with warnings.catch_warnings(action="ignore"):
            warnings.simplefilter("error", PIL.Image.DecompressionBombWarning)
            source = PIL.Image.open(io.BytesIO(data), formats=_FORMATS)
        source.load()
        kind = source.format or ""
        fits = max(source.size) <= MAX_SIDE_PIXELS and len(data) <= MAX_IMAGE_BYTES
        if not fits or kind not in _FORMATS or getattr(source, "is_animated", False):
            picture = PIL.ImageOps.exif_transpose(source).convert("RGBA")
            picture.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
            flat = PIL.Image.new("RGB", picture.size, "white")
            flat.paste(picture, mask=picture)
            # Screenshots stay sharp as PNG; photographs need JPEG.
            for kind in ("PNG", "JPEG"):
                flat.save(output := io.BytesIO(), kind, quality=_JPEG_QUALITY)
                if len(data := output.getvalue()) <= MAX_IMAGE_BYTES:
                    break
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning) as error:
        raise ValueError("it has too many pixels") from error
    except Exception as error:  # Pillow's decoders raise many kinds
        raise ValueError("it is damaged, or not a PNG, JPEG, GIF or WebP image") from error
    return Image(base64.b64encode(data).decode(), f"image/{kind.lower()}")


def _without_damaged_extras(png: bytes) -> bytes:
    """Viewers skip an optional chunk whose checksum is wrong, so such files are about."""
    kept, at = [png[:8]], 8
    for _ in range(_MAX_PNG_EXTRAS):
        chunk = png[at : at + 12 + int.from_bytes(png[at : at + 4])]
        if chunk[4:8] in (b"IDAT", b""):
            break
        if not chunk[4:5].islower() or zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):
            kept.append(chunk)
        at += len(chunk)
    return b"".join([*kept, png[at:]])
