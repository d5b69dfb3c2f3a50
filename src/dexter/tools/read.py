"""The `read` tool."""

import asyncio
import base64
import codecs
import io
from itertools import islice
from pathlib import Path
from typing import Annotated, BinaryIO

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext, ToolError, ToolOutput
from dexter.agent.truncation import MAX_RESULT_LINES, too_large
from dexter.ai.images import MAX_SOURCE_BYTES, looks_like_image
from dexter.ai.messages import Image
from dexter.tools.workspace import (
    BOM,
    MAX_EDITABLE_BYTES,
    SeenFiles,
    reads_path,
    require_file,
    require_text,
    resolve,
)

MAX_LINE_BYTES = 8000
_CHUNK_BYTES = 1024 * 1024
_PACKED_DOCUMENTS = (".docx", ".xlsx", ".pptx", ".epub")


class Arguments(Struct):
    path: str
    offset: Annotated[int, Meta(description="First line, from 1")] | None = None
    limit: Annotated[int, Meta(description="Number of lines")] | None = None


def tool(seen: SeenFiles) -> Tool:
    async def run(args: Arguments, context: ToolContext) -> ToolOutput:
        if (args.offset or 0) < 0 or (args.limit or 0) < 0:
            raise ToolError("offset and limit cannot be negative.")
        path = resolve(context.cwd, args.path)
        size = require_file(path).st_size
        with path.open("rb") as file:
            head = file.read(MAX_EDITABLE_BYTES + 1 if size <= MAX_EDITABLE_BYTES else _CHUNK_BYTES)
            whole = max(size, len(head)) <= MAX_EDITABLE_BYTES
            if looks_like_image(head):
                if size > MAX_SOURCE_BYTES:
                    raise ToolError(f"{path} is an image of {size} bytes; make a smaller copy.")
                data = base64.b64encode(head + file.read(MAX_SOURCE_BYTES)).decode()
                # The dispatch checks and shrinks it, and finds its type.
                return ToolOutput(f"An image of {size} bytes.", (Image(data, ""),))
            _refuse_document(path, head)
            require_text(path, head, size)
            file.seek(0)
            source = io.BytesIO(head) if whole else file
            if context.for_program:
                text = await _uncut(source, args, context.max_bytes)
            else:
                extent = f"{_line_count(head)} lines" if whole else f"{size} bytes"
                text = await _page(source, args, context.max_bytes, extent)
        return ToolOutput(text, details=seen.by(context).note(path, head) if whole else None)

    description = "Read a text file or an image. Long files come in pages."
    return Tool(
        "read", description, Arguments, run, read_only=True, listed=True, effects=reads_path
    )


def _refuse_document(path: Path, head: bytes) -> None:
    packed = head.startswith(b"PK") and path.suffix.lower() in _PACKED_DOCUMENTS
    # A PDF may have no NUL near its start. One that is all ASCII can be worked on as text.
    if packed or (head.startswith(b"%PDF-") and not head.isascii()):
        raise ToolError(f"{path} is a document, not text; find parse_document with tool_search.")


def _line_count(data: bytes) -> int:
    return data.count(b"\n") + (not data.endswith(b"\n") and bool(data))


async def _uncut(file: BinaryIO, args: Arguments, max_bytes: int) -> str:
    """Just the lines asked for, with no note: a program may parse them, or write them back."""
    await _skip_lines(file, (args.offset or 1) - 1)
    data = file.read(max_bytes + 1)
    if args.limit:
        data = b"".join(islice(io.BytesIO(data), min(args.limit, len(data))))
    if len(data) > max_bytes:
        raise ToolError(f"{too_large('The text', max_bytes)} Give offset and limit.")
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


async def _page(file: BinaryIO, args: Arguments, max_bytes: int, extent: str) -> str:
    first = args.offset or 1
    await _skip_lines(file, first - 1)
    lines: list[str] = []
    line_bytes = min(MAX_LINE_BYTES, max_bytes // 3)  # an invalid byte decodes to three
    more = ""
    while line := await _next_line(file, line_bytes):
        max_bytes -= len(line.encode())
        if len(lines) == min(args.limit or MAX_RESULT_LINES, MAX_RESULT_LINES) or (
            lines and max_bytes < 0
        ):
            following = first + len(lines)
            more = (
                f"[Lines {first}-{following - 1} of a file of {extent}. Next: offset={following}]"
            )
            break
        lines.append(line)
    if not lines and first > 1:
        raise ToolError(f"offset {first} is past the end; the file has {extent}.")
    text = "".join(lines).replace("\r\n", "\n")
    return (text.removeprefix(BOM) if first == 1 else text) + more or "(The file is empty.)"


async def _next_line(file: BinaryIO, max_bytes: int) -> str:
    raw = file.readline(max_bytes + len(b"\r\n"))
    if len(raw.rstrip(b"\r\n")) <= max_bytes and (raw.endswith(b"\n") or len(raw) <= max_bytes):
        return raw.decode(errors="replace")
    text, kept = codecs.utf_8_decode(raw[:max_bytes], "replace", False)  # whole characters
    start = file.seek(kept - len(raw), io.SEEK_CUR)
    await _skip_lines(file, 1)
    return f"{text}[… {file.tell() - start} more bytes on this line]\n"


async def _skip_lines(file: BinaryIO, count: int) -> None:
    while count and (chunk := file.read(_CHUNK_BYTES if count > 1 else 64 * 1024)):
        found = chunk.count(b"\n")
        if found >= count:
            file.seek(-len(chunk.split(b"\n", count)[-1]), io.SEEK_CUR)
            return
        count -= found
        await asyncio.sleep(0)
