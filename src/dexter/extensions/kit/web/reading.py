"""What a reply holds, as text."""

import asyncio
from collections.abc import Callable
from email.message import Message
from http import HTTPStatus

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent.tool import ToolError
from dexter.extensions.kit import isolation
from dexter.extensions.kit.web.conversion import Content, Job
from dexter.extensions.kit.web.sending import MAX_BODY_BYTES, Reply
from dexter.system.text import one_line

MAX_HTML_BYTES = 10 * 1024**2
_HEAD_BYTES = 1024
_HTML = ("text/html", "application/xhtml+xml")
_UNTOLD = ("", "application/octet-stream")
_SHOWN_URL_CHARS = 280
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Page(Struct, frozen=True):
    reply: Reply
    content: Content
    whole: bool = False

    @property
    def source(self) -> str:
        pages = self.content.pages
        part = ", pages {}-{} of {}".format(*pages) if pages else ""
        return f"{shown(self.reply)}{part}, fetched {self.reply.time}"


def shown(reply: Reply) -> str:
    return one_line(reply.address.url, _SHOWN_URL_CHARS)


def status_of(reply: Reply) -> str:
    return f"HTTP {reply.status} {_PHRASES.get(reply.status, '')}".rstrip()


def type_of(reply: Reply) -> tuple[str, str | None]:
    """The media type and the charset. Either is empty if the server does not tell."""
    header = Message()
    header["content-type"] = told = one_line(reply.headers.get("content-type", ""))
    return header.get_content_type() if told else "", header.get_content_charset()


async def read(
    reply: Reply, mask: Callable[[str], str], whole: bool = False, page: int = 1
) -> Page:
    """Secrets are masked in all the text at once, or one might be missed where it is cut."""
    content = await _content(reply, whole, page)
    return Page(reply, replace(content, text=await asyncio.to_thread(mask, content.text)), whole)


async def _content(reply: Reply, whole: bool, page: int) -> Content:
    (kind, charset), head, what = type_of(reply), reply.body[:_HEAD_BYTES], shown(reply)
    if reply.cut:
        raise ToolError(f"{what} cannot be read: it is larger than {MAX_BODY_BYTES >> 20} MB.")
    if not head:
        return Content("")
    job, start = Job(reply.body, reply.address, charset, whole, page), head.lstrip().lower()
    if start.startswith(b"%pdf-"):
        return await isolation.isolated(f"{__package__}.conversion:pdf", job, Content, what)
    if kind in _HTML or (kind in _UNTOLD and start.startswith((b"<!doctype html", b"<html"))):
        if len(reply.body) > MAX_HTML_BYTES:
            raise ToolError(f"{what} cannot be read: it is over {MAX_HTML_BYTES >> 20} MB of HTML.")
        return await isolation.isolated(f"{__package__}.main_text:extract", job, Content, what)
    try:
        text = reply.body.decode(charset or "utf-8", errors="replace")
    except (LookupError, ValueError):
        raise ToolError(f"{what} cannot be read: its charset is not a known one.") from None
    if "\0" in text[:_HEAD_BYTES]:
        raise ToolError(
            f"{what} holds {len(reply.body)} bytes that are no text, PDF or image. Download it "
            "with a command; parse_document reads office files, and inspect_artifact programs."
        )
    return Content(text.removeprefix("\ufeff").replace("\r\n", "\n"))
