"""The protocol's content blocks, to a prompt and from a message."""

import base64
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema
from msgspec import Struct

from dexter.ai.messages import Image
from dexter.runtime.attachments import file_block
from dexter.system.errors import InputError
from dexter.system.files import as_text
from dexter.system.text import backticks, bare_urls, one_line, printable, well_formed

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
_MARKUP = re.compile(r"[\n\\*\[<~]|\b_|^\W")


class Said(Struct):
    """A prompt, taken apart."""

    text: str = ""
    """The user's words, with the name of each file where it was mentioned."""
    attached: str = ""
    """The content of those that came with it."""
    paths: list[Path] = []
    """Where that content is from."""
    images: list[Image] = []


def said_in(prompt: Sequence[Block]) -> Said:
    said, after_text = Said(), False
    for block in prompt:
        match block:
            case schema.TextContentBlock():
                piece = "\n" * (after_text and not said.text[-1:].isspace()) + block.text
            case schema.ImageContentBlock():
                said.images.append(Image(block.data, block.mime_type))
                piece = ""
            case schema.ResourceContentBlock():
                piece = _place(block.uri)[1]
            case schema.EmbeddedResourceContentBlock():
                piece = _embed(said, block.resource)
            case schema.AudioContentBlock():
                raise InputError("Dexter takes no audio; send text or an image.")
        joined = said.text[-1:].strip() and piece[:1].strip()
        after_text = isinstance(block, schema.TextContentBlock)
        said.text += " " * bool(joined and (not after_text or piece[0].isalnum())) + piece
    if said.images and not said.text.strip():
        said.text = "(attached as an image)"
    return said


def _embed(said: Said, resource: schema.TextResourceContents | schema.BlobResourceContents) -> str:
    path, name = _place(resource.uri)
    said.paths += [path] if path else []
    if isinstance(resource, schema.TextResourceContents):
        said.attached += file_block(name, resource.text)
    elif (kind := resource.mime_type or "").startswith("image/"):
        said.images.append(Image(resource.blob, kind))
    else:
        try:
            data = base64.b64decode(resource.blob)
        except ValueError:
            raise InputError(f"{one_line(name)} is not in Base64; attach it again.") from None
        said.attached += file_block(name, as_text(data, one_line(name)))
    return name


def _place(uri: str) -> tuple[Path | None, str]:
    """The file, if it is one, and a name for it. A fragment stays, since it may give the lines."""
    try:
        parts = urlsplit(uri)
        path = unquote(parts.path, errors="surrogateescape")
        if parts.scheme != "file" or parts.netloc not in ("", "localhost") or "\0" in path:
            return None, uri
        return Path(path), well_formed(path) + f"#{parts.fragment}" * bool(parts.fragment)
    except ValueError:
        raise InputError(f"{one_line(bare_urls(uri))} is not a URI; attach it again.") from None


def fenced(text: str) -> str:
    """Editors take all text for Markdown, and would follow its links and images."""
    text = printable(well_formed(text)).strip("\n")
    fence = backticks(text)
    return f"{fence}\n{text}\n{fence}"


def literal(text: str) -> str:
    """A plain sentence needs no fence."""
    return fenced(text) if _MARKUP.search(text) else printable(well_formed(text))


def blocks(text: str, others: Iterable[object] = ()) -> list[Block]:
    """The text, if there is any, and the images among `others`."""
    found: list[Block] = [schema.TextContentBlock(text=text)] if text else []
    images = (other for other in others if isinstance(other, Image))
    return found + [schema.ImageContentBlock(data=i.data, mime_type=i.mime_type) for i in images]


def shown(text: str, others: Iterable[object] = ()) -> list[schema.ContentToolCallContent]:
    """For the row of a tool call."""
    parts = blocks(fenced(text) if text.strip() else "", others)
    return [schema.ContentToolCallContent(content=part) for part in parts]
