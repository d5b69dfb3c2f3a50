"""Reading a part of a file on the machine that has it. Portable."""

import asyncio
import codecs
import io
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from dexter.ai.image_types import MAX_SOURCE_BYTES, looks_like_image
from dexter.system.errors import ToolError
from dexter.tools.disk import (
    BOM,
    MAX_EDITABLE_BYTES,
    digest,
    locate,
    require_file,
    require_text,
    without,
)

MAX_LINE_BYTES = 8000
_CHUNK_BYTES = 1024 * 1024
_PACKED_DOCUMENTS = (".docx", ".xlsx", ".pptx", ".epub")


async def read(
    cwd: Path, given: str, first: int, limit: int, max_bytes: int, uncut: bool
) -> tuple[str | bytes | None, str, str | None, int | None]:
    """An image, or `limit` lines, or None if they must stay `uncut` and do not fit. Then the real
    path, and, of a text that is small enough to be changed, its digest and the first line
    from `first` on that is not given whole."""
    path, real = locate(cwd, given, may_be_new=False)
    size = require_file(path).st_size
    with path.open("rb") as file:
        head = file.read(MAX_EDITABLE_BYTES + 1 if size <= MAX_EDITABLE_BYTES else _CHUNK_BYTES)
        whole = max(size, len(head)) <= MAX_EDITABLE_BYTES
        if looks_like_image(head):
            if size > MAX_SOURCE_BYTES:
                raise ToolError(f"{path} is an image of {size} bytes; make a smaller copy.")
            return head + file.read(MAX_SOURCE_BYTES), real, None, None
        _refuse_document(path, head)
        require_text(path, head, size)
        file.seek(0)
        source = io.BytesIO(head) if whole else file
        count = _line_count(head)
        if uncut:
            text = await _uncut(source, first, limit, max_bytes)
            following = first + limit if limit and first + limit <= count else None
        else:
            extent = f"{count} lines" if whole else f"{size} bytes"
            text, following = await _page(source, first, limit, max_bytes, extent)
    return text, real, digest(head) if whole else None, following


def _refuse_document(path: Path, head: bytes) -> None:
    packed = head.startswith(b"PK") and path.suffix.lower() in _PACKED_DOCUMENTS
    # A PDF may have no NUL near its start. One that is all ASCII can be worked on as text.
    if packed or (head.startswith(b"%PDF-") and not head.isascii()):
        raise ToolError(f"{path} is a document, not text; find parse_document with tool_search.")


def _line_count(data: bytes) -> int:
    return data.count(b"\n") + (not data.endswith(b"\n") and bool(data))


async def _uncut(file: BinaryIO, first: int, limit: int, max_bytes: int) -> str | None:
    """Just the lines asked for, with no note: a program may parse them, or write them back."""
    await _skip_lines(file, first - 1)
    data = file.read(max_bytes + 1)
    if limit:
        data = b"".join(islice(io.BytesIO(data), min(limit, len(data))))
    if len(data) > max_bytes:
        return None
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


async def _page(
    file: BinaryIO, first: int, limit: int, max_bytes: int, extent: str
) -> tuple[str, int | None]:
    await _skip_lines(file, first - 1)
    lines: list[str] = []
    line_bytes = min(MAX_LINE_BYTES, max_bytes // 3)  # an invalid byte decodes to three
    more, unseen = "", None
    while True:
        line, cut = await _next_line(file, line_bytes)
        if not line:
            break
        max_bytes -= len(line.encode())
        if len(lines) == limit or (lines and max_bytes < 0):
            following = first + len(lines)
            unseen = unseen or following
            more = (
                f"[Lines {first}-{following - 1} of a file of {extent}. Next: offset={following}]"
            )
            break
        if cut:
            unseen = unseen or first + len(lines)
        lines.append(line)
    if not lines and first > 1:
        raise ToolError(f"offset {first} is past the end; the file has {extent}.")
    text = "".join(lines).replace("\r\n", "\n")
    return (without(text, BOM) if first == 1 else text) + more or "(The file is empty.)", unseen


async def _next_line(file: BinaryIO, max_bytes: int) -> tuple[str, bool]:
    """With whether it was cut."""
    raw = file.readline(max_bytes + len(b"\r\n"))
    if len(raw.rstrip(b"\r\n")) <= max_bytes and (raw.endswith(b"\n") or len(raw) <= max_bytes):
        return raw.decode(errors="replace"), False
    text, kept = codecs.utf_8_decode(raw[:max_bytes], "replace", False)  # whole characters
    start = file.seek(kept - len(raw), io.SEEK_CUR)
    await _skip_lines(file, 1)
    return f"{text}[… {file.tell() - start} more bytes on this line]\n", True


async def _skip_lines(file: BinaryIO, count: int) -> None:
    while count and (chunk := file.read(_CHUNK_BYTES if count > 1 else 64 * 1024)):
        found = chunk.count(b"\n")
        if found >= count:
            file.seek(-len(chunk.split(b"\n", count)[-1]), io.SEEK_CUR)
            return
        count -= found
        await asyncio.sleep(0)
