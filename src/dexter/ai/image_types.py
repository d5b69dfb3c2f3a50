"""Knowing an image by its first bytes. Portable."""

MAX_SOURCE_BYTES = 64 * 1024 * 1024
_SIGNATURES = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
}


def media_type(head: bytes) -> str | None:
    if (head[:4], head[8:12]) == (b"RIFF", b"WEBP"):
        return "image/webp"
    return next((kind for start, kind in _SIGNATURES.items() if head.startswith(start)), None)


def looks_like_image(head: bytes) -> bool:
    return media_type(head) is not None
