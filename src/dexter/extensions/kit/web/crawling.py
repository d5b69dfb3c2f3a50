"""`web_crawl`: the nearest pages of one site, a request at a time."""

import asyncio
import mimetypes
import time
from collections.abc import Sequence

from dexter.agent.tool import ToolContext, ToolError, ToolOutput
from dexter.extensions.kit.addresses import PORTS, Address
from dexter.extensions.kit.quoting import FRAME_BYTES, portion, quoted
from dexter.extensions.kit.web import Crawl, reading
from dexter.extensions.kit.web.client import Client
from dexter.extensions.kit.web.fetching import excerpt
from dexter.extensions.kit.web.page_cache import PageCache
from dexter.extensions.kit.web.reading import Page
from dexter.extensions.kit.web.robots import Robots
from dexter.system.text import byte_length, one_line

MAX_SECONDS = 120.0
"""No page is begun after this."""
MAX_FAILURES = 10
MIN_SHARE_BYTES = FRAME_BYTES + 300
_LISTED_A_REASON = 5
_SKIPPED_BYTES = 4000
_TYPES = mimetypes.MimeTypes(())
_FILES = ("image/", "audio/", "video/", "font/", "text/css", "application/zip", "application/x-tar")


class _Crawler:
    def __init__(self, start: Address, client: Client, cache: PageCache) -> None:
        self.pages: list[Page] = []
        self.skipped: dict[str, list[str]] = {}
        """The URLs that were not read, by the reason."""
        self._start, self._client, self._cache = start, client, cache
        self._robots, self._deadline = Robots(client), time.monotonic() + MAX_SECONDS
        self._seen, self._read = {start.url}, set[str]()
        self._failures = 0
        self._asked = self._slowed = False

    async def run(self, args: Crawl, most: int, context: ToolContext) -> None:
        """A failure at the start is raised."""
        await self._visit(self._start)
        folder = self.pages[0].reply.address.target.partition("?")[0].rpartition("/")[0] + "/"
        done = 0
        for depth in range(1, args.depth + 2):
            links, done = self._links(self.pages[done:]), len(self.pages)
            for link in sorted(links, key=lambda link: not link.target.startswith(folder)):
                if link.url in self._read:
                    continue
                if reason := "Too deep." if depth > args.depth else self._end(most):
                    self._skip(link, reason)
                    continue
                context.update(f"Pages read: {len(self.pages)}. Next: {one_line(link.url)}")
                self._asked = False
                try:
                    await self._visit(link)
                except ToolError as error:
                    self._failures += self._asked
                    self._skip(link, str(error))
                await asyncio.sleep(0)  # thousands in a row may be refused without a wait

    def _end(self, most: int) -> str:
        if len(self.pages) >= most:
            return f"Past the limit of {most} pages."
        if self._slowed:
            return "The site asked for fewer requests."
        if self._failures >= MAX_FAILURES:
            return f"Not tried after {MAX_FAILURES} requests that gave no new page."
        return f"Past the limit of {MAX_SECONDS:g} seconds." * (time.monotonic() > self._deadline)

    def _links(self, pages: Sequence[Page]) -> list[Address]:
        found = []
        for link in (link for page in pages for link in page.content.links):
            if link.url in self._seen:
                continue
            self._seen.add(link.url)
            if _site(link) != _site(self._start):
                self._skip(link, "On another site.")
            elif _is_file(link):
                self._skip(link, "No page.")
            else:
                found.append(link)
        return found

    async def _visit(self, address: Address) -> None:
        reply = await self._client.get(address, self._before)
        self._slowed = reply.status == 429
        if not reply.ok:
            raise ToolError(f"{reading.status_of(reply)}.")
        self._read.add(reply.address.url)
        if any(reply.body == page.reply.body for page in self.pages):
            raise ToolError("The same as a page that was read.")
        self.pages.append(page := await reading.read(reply, self._client.mask))
        self._cache.put(address.url, page)

    async def _before(self, address: Address) -> None:
        if _site(address) != _site(self._start):
            raise ToolError(f"It redirects to another site: {one_line(address.url)}")
        if address.url in self._read:
            raise ToolError("The same as a page that was read.")
        await self._robots.turn(address, self._deadline)
        self._asked = True

    def _skip(self, address: Address, reason: str) -> None:
        self.skipped.setdefault(reason, []).append(address.url)


async def crawl(args: Crawl, context: ToolContext, client: Client, cache: PageCache) -> ToolOutput:
    start = client.address(args.url)
    aside = min(_SKIPPED_BYTES, context.max_bytes // 4)
    most = max(1, min(args.max_pages, (context.max_bytes - aside) // MIN_SHARE_BYTES))
    crawler = _Crawler(start, client, cache)
    try:
        await crawler.run(args, most, context)
    except ToolError as error:
        raise ToolError(f"{one_line(start.url)} was not crawled. {error}") from None
    pages, skipped = crawler.pages, crawler.skipped
    head = f"Pages read: {len(pages)}. Links skipped: {sum(map(len, skipped.values()))}."
    head += " This result has no room for more pages." * (len(pages) == most < args.max_pages)
    tail = [_listing(skipped, aside)] if skipped else []
    needs = [byte_length(page.content.text) + FRAME_BYTES for page in pages]
    share = _share(needs, context.max_bytes - byte_length("".join([head, *tail])))
    parts = [excerpt(page, 0, share) for page in pages]
    return ToolOutput("\n\n".join([head, *parts, *tail]), _parts=1)


def _share(needs: Sequence[int], room: int) -> int:
    """The most that a page may take, when short ones leave their rest to the others."""
    for done, need in enumerate(sorted(needs)):
        if need > (share := room // (len(needs) - done)):
            return share
        room -= need
    return max(*needs, MIN_SHARE_BYTES)


def _listing(skipped: dict[str, list[str]], max_bytes: int) -> str:
    """The rarest reasons first, since those are the failures."""
    lines = []
    for reason, urls in sorted(skipped.items(), key=lambda item: len(item[1])):
        more = len(urls) - _LISTED_A_REASON
        lines += [reason, *(f"- {one_line(url)}" for url in urls[:_LISTED_A_REASON])]
        lines += [f"- and {more} more"] * (more > 0)
    part, end = portion("\n".join(lines), 0, max_bytes)
    return quoted("the links that were skipped", part, "The list is cut short." * bool(end))


def _site(address: Address) -> tuple[str, int | None]:
    """With or without `www.` and TLS, it is the same."""
    usual = address.port == PORTS[address.scheme]
    return address.host.removeprefix("www."), None if usual else address.port


def _is_file(address: Address) -> bool:
    kind, compression = _TYPES.guess_type(address.target.partition("?")[0])
    return bool(compression) or (kind or "").startswith(_FILES)
