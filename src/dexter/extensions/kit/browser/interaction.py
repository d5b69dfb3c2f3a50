"""Going to pages and acting on them, each step once it is permitted."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from playwright.async_api import ElementHandle, Error
from playwright.async_api import TimeoutError as Overdue

from dexter.agent.tool import ToolError
from dexter.extensions.kit import addresses, consent
from dexter.extensions.kit import browser as tools
from dexter.extensions.kit.browser import controls
from dexter.extensions.kit.browser.connection import timed
from dexter.extensions.kit.browser.request_filter import web_address
from dexter.extensions.kit.browser.tab import Tab
from dexter.extensions.kit.browser.window import Window
from dexter.extensions.kit.consent import Control
from dexter.runtime.admission import Permit
from dexter.system.text import one_line

_HISTORY = ("back", "forward", "reload")
_OPTIONS = """(select, wanted) => select.options && wanted.map((text) => [...select.options]
  .find((option) => option.label.trim() === text || option.value === text)?.label ?? null)"""


class Failed(Exception):
    """The action failed, for a cause that may quote the page. The result still shows the page."""


class Interaction:
    """For one call."""

    def __init__(self, window: Window, permit: Permit) -> None:
        self._window, self._permit = window, permit

    async def follow_stopped(self) -> bool:
        """The user is asked only now, so that no command's time runs out over the question."""
        window, followed = self._window, False
        tab = window.current()
        while stop := next(
            (s for s in window.filter.stopped if s.frame == tab.frame and not s.download), None
        ):
            window.filter.stopped.remove(stop)
            try:
                await window.reach.ask(stop.address, self._permit, local=False)
            except ToolError as error:
                raise ToolError(f"The page led elsewhere, and was stopped. {error}") from None
            if stop.method != "GET":
                raise ToolError(f"Nothing was sent to {stop.address.origin}, but now it may be.")
            with suppress(Error):  # the tab's log has the cause, or the filter another stop
                await self._go(tab, stop.address.url + stop.address.fragment)
            await tab.settle()
            followed = True
        return followed

    async def readable(self) -> Tab:
        """A popup of the user's own browser, or the user, may have gone past the filter."""
        tab = self._window.current()
        if address := web_address(url := tab.page.url.removeprefix("blob:")):
            await self._window.reach.ask(address, self._permit, local=True)
        elif not url.startswith(("about:blank", "chrome-error:")) and url:
            raise ToolError("The tab shows no web page. Use browser_navigate.")
        return tab

    async def navigate(self, args: tools.Navigate) -> None:
        window = self._window
        if args.url in _HISTORY:
            return await self._retrace(window.current(), args.url)
        addresses.require_no_secret(window.mask, args.url)
        address = addresses.parse(args.url)
        await window.start()
        await window.reach.ask(address, self._permit, local=True)
        tab = await window.open() if args.new_tab or not window.tabs else window.current()
        return await self._go(tab, address.url + address.fragment)

    async def _go(self, tab: Tab, url: str) -> None:
        tab.heading = url
        try:
            await tab.page.goto(url, wait_until="domcontentloaded")
        except (asyncio.CancelledError, Overdue):
            await tab.stop_loading()
            raise
        finally:
            tab.heading = ""

    async def _retrace(self, tab: Tab, way: str) -> None:
        if way == "reload" and tab.posted:  # reloading would send the form again
            await self._go(tab, tab.page.url.partition("#")[0])
        elif way == "reload":
            await tab.page.reload(wait_until="domcontentloaded")
        else:
            history = await timed(tab.devtools.send("Page.getNavigationHistory"))
            at = history["currentIndex"] + (1 if way == "forward" else -1)
            urls = [entry["url"] for entry in history["entries"]]
            if not (0 <= at < len(urls) and web_address(urls[at])):
                raise ToolError(f"The tab has no page to go {way} to.")
            tab.heading = urls[at]
            await (tab.page.go_forward if way == "forward" else tab.page.go_back)(
                wait_until="commit"
            )

    async def element(self, ref: str) -> ElementHandle:
        """The page is read anew, so that the ref is judged by what is there now."""
        tab = await self.readable()
        await timed(tab.look())
        name = tab.outline.element(ref.strip("[]").removeprefix("ref=")) if ref else None
        found = await timed(tab.page.locator(f"aria-ref={name}").element_handles()) if name else []
        if not found:
            raise Failed(f"Not done: {one_line(ref)} is gone from this tab, or has changed.")
        return found[0]

    async def _approve(
        self,
        ref: str,
        element: ElementHandle,
        deed: Callable[[Control], str],
        pointed: bool = False,
    ) -> None:
        site = await timed(controls.site_of(element))
        if not self._window.users_own:
            return await self._permit(consent.change(site, signed_in=False))
        control = await timed(controls.describe(element, pointed=pointed))
        if control.downloads:
            raise ToolError("Not run: it would download a file.")
        await self._permit(change := consent.change(site, deed(control)))
        if ref and change.deed:  # the same button may serve another row by now
            await self.element(ref)
        if await timed(controls.describe(element, pointed=pointed)) != control:
            raise Failed("Not done: the control changed while the user was asked.")
        return None

    async def click(self, args: tools.Click) -> None:
        element = await self.element(args.ref)
        if args.how == "hover":
            return await element.hover()
        if self._window.users_own:
            await element.scroll_into_view_if_needed()
        await self._approve(
            args.ref, element, _with_dialog(consent.clicking, args.dialog), pointed=True
        )
        self._window.current().answer = args.dialog
        if args.how == "double":
            return await element.dblclick()
        return await element.click(button="right" if args.how == "right" else "left")

    async def fill(self, args: tools.Type) -> None:
        addresses.require_no_secret(self._window.mask, args.text)
        element = await self.element(args.ref)
        await self._approve(args.ref, element, lambda c: consent.pressing("Enter", c) * args.submit)
        await element.fill(args.text)
        if args.submit:  # the field may have been replaced as it was filled
            await (await self.element(args.ref)).press("Enter")

    async def select(self, args: tools.Select) -> None:
        element = await self.element(args.ref)
        if (labels := await timed(element.evaluate(_OPTIONS, args.options))) is None:
            raise ToolError(f"{args.ref} is no <select>. Click it, and then its option.")
        if None in labels:
            raise ToolError(f"{args.ref} has no option {args.options[labels.index(None)]!r}.")
        await self._approve(args.ref, element, lambda c: consent.choosing(", ".join(labels), c))
        await element.select_option(label=labels)

    async def press(self, args: tools.Press) -> None:
        tab = await self.readable()
        if args.ref:
            element = await self.element(args.ref)
            if self._window.users_own:  # the key goes to the focus, which may not have moved
                await self._approve(args.ref, element, lambda control: "")
            await timed(element.focus())
        element = await timed(controls.focused(tab.page))
        deed = _with_dialog(lambda control: consent.pressing(args.key, control), args.dialog)
        await self._approve(args.ref, element, deed)
        tab.answer = args.dialog
        await element.press(args.key)


def _with_dialog(deed: Callable[[Control], str], answer: str | None) -> Callable[[Control], str]:
    return deed if answer is None else lambda control: deed(control) or consent.agreeing(control)
