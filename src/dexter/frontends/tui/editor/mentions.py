"""The files that a prompt names, to be sent with it."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from dexter.ai.image_types import looks_like_image
from dexter.system.paths import Place

MAX_ATTACHED_TEXT_BYTES = 50 * 1024
"""A larger file stays a path, which the model reads in pages."""
# A terminal quotes or escapes the path of a file that is dropped on it, but for the narrow space
# in the names of macOS screenshots.
_WORD = re.compile(r"""(?<![^\s(])\(?(@?)(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\.|[^\s\\]|\u202f)+))""")
_IMAGE_NAME = re.compile(r"\.(png|jpe?g|gif|webp)$", re.IGNORECASE)


def mentioned_files(text: str, cwd: Path | None) -> list[Path]:
    """Each `@path` of a small text file, and each path of an image. Without `cwd` the project is on
    another machine, where `@path` points too, and only dropped and pasted images are taken."""
    found: dict[Path, None] = {}
    for word in _WORD.finditer(text):
        written = word[2] or word[3] or re.sub(r"\\(.)", r"\1", word[4])
        if written.startswith("file://"):
            written = unquote(written.removeprefix("file://"))
        for name in (written, written.rstrip(".,;:!?)")):
            if word[1] or _IMAGE_NAME.search(name):
                path = (cwd or Path()) / os.path.expanduser(name.replace("\0", ""))
                ours = path.parent == Place.SPILL.path or (path.is_absolute() and not word[1])
                if (cwd or ours) and _attachable(path):
                    found[path] = None
                    break
    return list(found)


def mentions_far_path(text: str) -> bool:
    """Whether an `@path` attaches nothing, with the project on another machine."""
    return any(word[1] and not mentioned_files(word[0], None) for word in _WORD.finditer(text))


def _attachable(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(MAX_ATTACHED_TEXT_BYTES + 1)
            small_text = len(head) <= MAX_ATTACHED_TEXT_BYTES and b"\0" not in head
            return looks_like_image(head) or small_text
    return False
