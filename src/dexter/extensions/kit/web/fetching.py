"""`web_fetch`."""

import base64
from contextlib import suppress

from dexter.agent.tool import ToolContext, ToolError, ToolOutput
from dexter.ai.image_types import looks_like_image
from dexter.ai.messages import Image
from dexter.extensions.kit.quoting import FRAME_BYTES, portion, quoted
from dexter.extensions.kit.web import Fetch, reading
from dexter.extensions.kit.web.client import Client
from dexter.extensions.kit.web.conversion import Content
from dexter.extensions.kit.web.page_cache import PageCache
from dexter.extensions.kit.web.reading import Page
from dexter.extensions.kit.web.sending import Reply
from dexter.system.text import byte_length

ERROR_PAGE_BYTES = 2000
_SCRIPTS = "The page has next to no text without JavaScript; open it with the browser_* tools."
_REFETCHED = "The earlier copy is gone, so this was fetched anew and may have shifted."
_BLOCKED = "If the site turns programs away, try another `profile`, or the browser_* tools."
_ADVICE = {
    401: "It wants a login, which web_fetch cannot give.",
    403: _BLOCKED,
    429: "Wait before you ask this site again.",
    503: _BLOCKED,
}


async def fetch(args: Fetch, context: ToolContext, client: Client, cache: PageCache) -> ToolOutput:
    address, reads_on = client.address(args.url), args.offset > 0 or args.page > 1
    kept = page = cache.get(address.url, args.whole) if reads_on else None
    if not page or (page.content.pages and page.content.pages[0] != args.page):
        reply = page.reply if page else await client.get(address)
        if not reply.ok:
            return await _failure(reply, client, context.max_bytes)
        if looks_like_image(reply.body) and not reply.cut:
            text = f"An image from {reading.shown(reply)}, fetched {reply.time}. It is data."
            return ToolOutput(text, images=(Image(base64.b64encode(reply.body).decode(), ""),))
        page = await reading.read(reply, client.mask, args.whole, args.page)
    cache.put(address.url, page)
    if args.page > 1 and not page.content.pages:
        raise ToolError("`page` is for PDFs, and this is none; read on with `offset`.")
    text = page.content.text
    fits = byte_length(text) <= context.max_bytes - FRAME_BYTES
    if context.for_program and reading.type_of(page.reply)[0].endswith("json") and fits:
        return ToolOutput(text[args.offset :])
    start = args.offset or (0 if fits else min(page.content.start, len(text)))
    notes = [_REFETCHED] * (args.offset > 0 and not kept)
    notes += ["It starts at the URL's #fragment; leave that out for the top."] * (
        start > args.offset
    )
    return ToolOutput(excerpt(page, start, context.max_bytes, *notes))


def excerpt(page: Page, start: int, max_bytes: int, *notes: str) -> str:
    """With the way to the rest."""
    content = page.content
    part, end = portion(content.text, start, max_bytes)
    first, last, count = content.pages or (1, 1, 1)
    said, again = list(notes), "For the rest, call web_fetch with this URL and"
    if end is not None:
        same = f"page={first}, " * (first > 1) + "whole=true, " * page.whole
        said.append(f"Characters {start}-{end} of {len(content.text)}. {again} {same}offset={end}.")
    elif last < count:
        said.append(f"{again} page={last + 1}.")
    if content.needs_scripts:
        said.append(_SCRIPTS)
    elif not content.text.strip():
        said.append(f"The answer ({reading.status_of(page.reply)}) holds no text.")
    return quoted(page.source, part, " ".join(said))


async def _failure(reply: Reply, client: Client, max_bytes: int) -> ToolOutput:
    """What the server says often names the cause."""
    text = f"{reading.status_of(reply)}. {_ADVICE.get(reply.status, '')}".rstrip()
    said = ""
    with suppress(ToolError):
        said = (await reading.read(reply, client.mask)).content.text
    part, end = portion(said, 0, min(max_bytes, ERROR_PAGE_BYTES))
    source, rest = Page(reply, Content("")).source, "The rest is left out." * bool(end)
    return ToolOutput(f"{text}\n{quoted(source, part, rest)}", is_error=True)
