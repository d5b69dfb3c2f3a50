"""Every request of the agent's tabs is held here until its address is judged.

Playwright's own routing is not told of redirects, so this speaks the DevTools protocol.
"""

import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct
from playwright.async_api import CDPSession, Error

from dexter.agent.tool import ToolError
from dexter.extensions.kit import addresses
from dexter.extensions.kit.addresses import Address
from dexter.extensions.kit.consent import Reach

_KEPT = 64
_SHOWN_TYPES = re.compile(
    r"(text/(html|plain|xml|css|javascript)|image/(png|jpeg|gif|webp|avif|svg\+xml)"
    r"|application/(json|pdf|xml|javascript|xhtml\+xml))\s*(;.*)?",
    re.IGNORECASE,
)


class Stopped(Struct, frozen=True):
    address: Address
    frame: str
    """The frame that it was to load in, if it was a page."""
    method: str
    download: bool = False


class RequestFilter:
    def __init__(self, reach: Reach, places: Callable[[], list[str]]) -> None:
        """`places` gives the URL that each tab shows, or that the agent is sending it to."""
        self._reach, self._places = reach, places
        self._outside: deque[str] = deque(maxlen=_KEPT)
        self.stopped: deque[Stopped] = deque(maxlen=_KEPT)

    async def guard(self, devtools: CDPSession, *, downloads: bool) -> None:
        """Of one tab, or of the whole browser. `downloads` are stopped too, for a browser whose
        settings we may not change."""

        async def on_pause(event: dict[str, Any]) -> None:
            request = {"requestId": event["requestId"]}
            with suppress(Error):  # its tab may have closed
                if await self._passes(event):
                    await devtools.send("Fetch.continueRequest", request)
                else:  # any other reason would put an error page in the place of the present one
                    await devtools.send("Fetch.failRequest", request | {"errorReason": "Aborted"})

        devtools.on("Fetch.requestPaused", on_pause)
        answers = [{"resourceType": "Document", "requestStage": "Response"}] * downloads
        await devtools.send("Fetch.enable", {"patterns": [{"urlPattern": "*"}, *answers]})

    async def _passes(self, event: dict[str, Any]) -> bool:
        request = event["request"]
        if not (address := web_address(request["url"] + request.get("urlFragment", ""))):
            return str(request["url"]).startswith(
                ("blob:", "data:", "chrome-extension:", "chrome:")
            )
        page = event["resourceType"] == "Document"
        answered = "responseStatusCode" in event or "responseErrorReason" in event
        if answered:
            passes = not _is_download(event)
        else:
            local = event.get("redirectedRequestId") not in self._outside and self._local(address)
            passes = await self._reach.allows(address, local=local)
            if page and not self._reach.is_local(address):
                self._outside.append(event["requestId"])
        if not passes:
            frame = event.get("frameId", "") * page
            self.stopped.append(Stopped(address, frame, request["method"], answered))
        return passes

    def _local(self, address: Address) -> bool:
        """An app on this machine may call its other ports, and a stranger's page may not. Chrome
        does not say whose request it is, so every tab counts."""
        places = list(filter(None, map(web_address, self._places())))
        if any(place.origin == address.origin for place in places):
            return True
        return bool(places) and all(map(self._reach.is_local, places))


def web_address(url: str) -> Address | None:
    """Of a URL from the browser, which may be longer than a model's."""
    with suppress(ToolError):
        return addresses.parse(url[: addresses.MAX_URL_CHARS])
    return None


def _is_download(event: dict[str, Any]) -> bool:
    if not 200 <= event.get("responseStatusCode", 0) < 300:
        return False
    headers = {one["name"].lower(): one["value"] for one in event.get("responseHeaders", ())}
    saved = headers.get("content-disposition", "inline").partition(";")[0].strip().lower()
    return saved != "inline" or not _SHOWN_TYPES.fullmatch(headers.get("content-type", "text/html"))
