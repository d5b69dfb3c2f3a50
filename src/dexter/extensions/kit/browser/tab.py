"""One of the agent's tabs: what happens in it, and its snapshot."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct
from playwright.async_api import (
    CDPSession,
    ConsoleMessage,
    Dialog,
    Error,
    Frame,
    Page,
    Request,
    Response,
)

from dexter.extensions.kit.browser.connection import briefly
from dexter.extensions.kit.browser.outline import Outline
from dexter.system.text import one_line

MAX_ENTRIES = 500
_ENTRY_CHARS = 600
_QUIET_SECONDS = 0.15
_SETTLING_SECONDS = 3.0
_POLL_SECONDS = 0.03
_HASTY_MS, _PATIENT_MS = 1000, 10_000
_AWAITED = ("document", "script", "stylesheet", "fetch", "xhr")
_PASSWORDS = """function within(root) {
  return [...(root ?? document).querySelectorAll("*")].flatMap((at) =>
    at.shadowRoot ? within(at.shadowRoot) : at.type === "password" ? [at.value] : []);
}"""


class Entry(Struct):
    text: str
    error: bool
    unseen: bool
    """The next result is to report it."""


class Tab:
    def __init__(
        self, name: str, page: Page, numbers: Iterator[int], mask: Callable[[str], str]
    ) -> None:
        """Secrets are masked before any text is cut or searched, or a part would get out."""
        self._mask = mask
        self.name, self.page, self.outline = name, page, Outline(numbers)
        self.devtools: CDPSession
        self.frame = ""
        """The protocol's id of its main frame."""
        self.heading = ""
        """Where the agent is sending it."""
        self.posted = self.crashed = False
        self.opening = False
        """It has asked for a popup that is not among the tabs yet."""
        self.answer: str | None = None
        """With which to accept a dialog."""
        self.seen: list[str] = []
        """The lines of the page as the model knows it."""
        self.text = ""
        """The snapshot that an offset continues."""
        self.log: deque[Entry] = deque(maxlen=MAX_ENTRIES)
        self._loading: set[Request] = set()
        page.on("console", self._on_console)
        page.on("pageerror", self._on_error)
        page.on("dialog", self._on_dialog)
        page.on("framenavigated", self._on_navigation)
        page.on("request", self._on_request)
        page.on("response", self._on_response)
        page.on("requestfinished", lambda request: self._loading.discard(request))
        page.on("requestfailed", self._on_failure)
        page.on("crash", lambda _: setattr(self, "crashed", True))
        page.on("download", lambda file: self.note(f"Not downloaded: {file.url}"))
        page.on("filechooser", lambda _: self.note("No file was chosen: uploads are not possible."))

    async def catch_up(self) -> None:
        """A popup has been running for a moment by the time that we hear of it."""
        known = {entry.text for entry in self.log}
        earlier = len(self.log)
        for message in await self.page.console_messages():
            self._on_console(message)
        for error in await self.page.page_errors():
            self._on_error(error)
        entries = [e for at, e in enumerate(self.log) if at < earlier or e.text not in known]
        self.log = deque(entries, maxlen=MAX_ENTRIES)

    def note(self, text: str, *, error: bool = False, report: bool = True) -> None:
        self.log.append(Entry(one_line(self._mask(text), _ENTRY_CHARS), error, report))

    async def settle(self) -> None:
        """Until what an action set off has loaded. A request that stays open is waited for once."""
        loop = asyncio.get_running_loop()
        start = busy = loop.time()
        while (now := loop.time()) - busy < _QUIET_SECONDS and now - start < _SETTLING_SECONDS:
            await asyncio.sleep(_POLL_SECONDS)
            busy = loop.time() if self._loading or self.opening else busy
        self._loading.clear()
        self.opening = False

    async def stop_loading(self) -> None:
        """Until the next page has answered, Chrome tells nothing of the present one."""
        await briefly(lambda: self.devtools.send("Page.stopLoading"))

    async def look(self) -> list[str]:
        """The passwords are read before and after, since the page may clear one meanwhile."""
        passwords = await self._passwords()
        tree = await self._tree()
        passwords += await self._passwords()
        await asyncio.to_thread(self.outline.update, tree, self.page.url, passwords)
        text = await asyncio.to_thread(lambda: self._mask("\n".join(self.outline.lines())))
        return text.split("\n") if text else []

    async def _tree(self) -> Any:
        """Playwright spends all its time waiting for a frame that has not loaded, as a lazy one
        never may, and then leaves it out."""
        if not all(frame.url for frame in self.page.frames):
            with suppress(Error):
                return await self.page.aria_snapshot_json(mode="ai", timeout=_HASTY_MS)
        return await self.page.aria_snapshot_json(mode="ai", timeout=_PATIENT_MS)

    async def _passwords(self) -> list[str]:
        asked = (frame.evaluate(_PASSWORDS) for frame in self.page.frames if frame.url)
        found = await asyncio.gather(*asked, return_exceptions=True)
        return [str(value) for values in found if isinstance(values, list) for value in values]

    def _on_console(self, message: ConsoleMessage) -> None:
        if message.text.startswith("Failed to load resource"):  # the request's own entry says more
            return
        error, where = message.type in ("error", "assert"), message.location
        place = f" ({where['url']}:{where['lineNumber'] + 1})" if error and where["url"] else ""
        self.note(f"console.{message.type}: {message.text}{place}", error=error, report=error)

    def _on_error(self, error: Error) -> None:
        self.note(f"Uncaught {error.stack or error.message}", error=True)

    async def _on_dialog(self, dialog: Dialog) -> None:
        accepted = self.answer is not None or dialog.type in ("alert", "beforeunload")
        self.note(f"{'Accepted' if accepted else 'Dismissed'} {dialog.type}: {dialog.message}")
        with suppress(Error):
            await (dialog.accept(self.answer) if accepted else dialog.dismiss())

    def _on_navigation(self, frame: Frame) -> None:
        self.outline.reframed |= frame.parent_frame is not None

    def _on_request(self, request: Request) -> None:
        if request.resource_type in _AWAITED:
            self._loading.add(request)

    def _on_response(self, response: Response) -> None:
        request = response.request
        if request.is_navigation_request() and request.frame == self.page.main_frame:
            self.posted = request.method != "GET"
        if response.status >= 400 and not request.url.endswith("/favicon.ico"):
            self.note(f"HTTP {response.status}: {request.method} {request.url}", error=True)

    def _on_failure(self, request: Request) -> None:
        self._loading.discard(request)
        if request.failure != "net::ERR_ABORTED":  # by the page itself, or by the filter
            self.note(f"{request.failure}: {request.method} {request.url}", error=True)
