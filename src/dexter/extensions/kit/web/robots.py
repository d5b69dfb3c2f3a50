"""What a site's robots.txt lets a crawl do (RFC 9309), and how fast."""

import asyncio
import time

from protego import Protego

from dexter.agent.tool import ToolError
from dexter.extensions.kit import addresses
from dexter.extensions.kit.addresses import Address
from dexter.extensions.kit.web.client import Client
from dexter.extensions.kit.web.reading import status_of

TOKEN = "dexter"
MAX_ROBOTS_BYTES = 512 * 1024
_TOO_MANY_REQUESTS = 429


class Robots:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._rules: dict[str, Protego | str] = {}
        """For each origin, or why they are not known."""
        self._last = float("-inf")

    async def turn(self, address: Address, deadline: float) -> None:
        """Wait until it may be asked for, or raise `ToolError`. Times are `time.monotonic`'s."""
        if address.origin not in self._rules:
            await self._client.request(address)  # a refusal is not the site's failure
            self._rules[address.origin] = await self._read(address)
        if isinstance(rules := self._rules[address.origin], str):
            raise ToolError(f"robots.txt cannot be read, which forbids crawling: {rules}")
        if not await asyncio.to_thread(rules.can_fetch, address.url, TOKEN):
            raise ToolError("robots.txt forbids crawling it.")
        delay = rules.crawl_delay(TOKEN) or 0
        if self._last + delay > deadline and delay:
            raise ToolError(f"robots.txt wants {delay:g} seconds between pages, which is too long.")
        if (wait := self._last + delay - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        self._last = time.monotonic()

    async def _read(self, address: Address) -> Protego | str:
        place = addresses.parse("/robots.txt", address)
        try:
            reply = await self._client.get(place, max_bytes=MAX_ROBOTS_BYTES)
        except ToolError as error:
            return str(error)
        if reply.status >= 500 or reply.status == _TOO_MANY_REQUESTS:
            return f"{status_of(reply)}."
        text = reply.body.decode("utf-8-sig", errors="replace") if reply.ok else ""
        # Half a rule would match more than the whole one.
        return await asyncio.to_thread(
            Protego.parse, text.rpartition("\n")[0] if reply.cut else text
        )
