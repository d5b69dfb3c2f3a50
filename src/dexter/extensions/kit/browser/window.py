"""A session's browser and the agent's tabs in it. The user's tabs are never among them."""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress

from playwright.async_api import Error, Page

from dexter.agent.tool import ToolError
from dexter.extensions.kit.browser import choice
from dexter.extensions.kit.browser.connection import COMMAND_SECONDS, Connection, briefly, connect
from dexter.extensions.kit.browser.request_filter import RequestFilter
from dexter.extensions.kit.browser.tab import Tab
from dexter.extensions.kit.consent import Reach
from dexter.guard.permissions import Permissions

MAX_TABS = 20


class Window:
    reach: Reach
    gate: RequestFilter

    def __init__(self, permissions: Permissions, mask: Callable[[str], str]) -> None:
        self.tabs: dict[str, Tab] = {}
        """The current one comes last."""
        self.notes: list[str] = []
        """For the next result. They hold no page's words."""
        self._permissions, self.mask = permissions, mask
        self._connection: Connection | None = None
        self._closing = AsyncExitStack()
        self._tab_numbers, self._ref_numbers = itertools.count(1), itertools.count(1)
        self._adopting = asyncio.Lock()

    @property
    def users_own(self) -> bool:
        return self._connection is not None and self._connection.users_own

    async def tidy(self) -> None:
        """Forget what has crashed or was closed."""
        if self._connection and not await self._connection.alive():
            self.notes.append("The browser crashed or was closed, and its tabs are gone.")
            await self.close()
        async with self._adopting:
            for tab in list(self.tabs.values()):
                if tab.crashed or tab.page.is_closed():
                    self.notes.append(f"Tab {tab.name} {'crashed' if tab.crashed else 'closed'}.")
                    await self.drop(tab)

    async def settle(self) -> None:
        """With the popup that an action has opened."""
        await (tab := self.current()).settle()
        async with self._adopting:
            if self.current() is not tab:
                with suppress(Error):
                    await self.current().page.wait_for_load_state("domcontentloaded")
                await self.current().settle()

    def current(self) -> Tab:
        if not self.tabs:
            raise ToolError("No tab is open. Use browser_navigate.")
        return next(reversed(self.tabs.values()))

    def select(self, tab: Tab) -> None:
        self.tabs[tab.name] = self.tabs.pop(tab.name)

    async def start(self) -> Connection:
        if self._connection:
            return self._connection
        try:
            connection = await connect(self._closing)
            self.reach = Reach(self._permissions, choice.devtools_ports())
            self.filter = RequestFilter(
                self.reach, lambda: [t.heading or t.page.url for t in self.tabs.values()]
            )
            if not connection.users_own:
                await self.filter.guard(connection.devtools, downloads=False)
        except BaseException:
            await self.close()
            raise
        self._connection = connection
        self.notes += [connection.note] * bool(connection.note)
        return connection

    async def open(self) -> Tab:
        if len(self.tabs) >= MAX_TABS:
            raise ToolError(f"{MAX_TABS} tabs are open. Close one with browser_tabs.")
        connection = await self.start()
        first = not (connection.users_own or self.tabs)
        spare = [page for page in connection.context.pages if first and page.url == "about:blank"]
        async with asyncio.timeout(COMMAND_SECONDS):
            return await self._adopt(spare[0] if spare else await connection.new_page())

    async def drop(self, tab: Tab) -> None:
        self.tabs.pop(tab.name, None)
        await briefly(tab.page.close)

    async def close(self) -> None:
        """Of the user's own browser, only our tabs are closed."""
        if self.users_own:
            await asyncio.gather(*map(self.drop, list(self.tabs.values())))
        self.tabs.clear()
        self._connection = None
        await self._closing.aclose()

    async def _adopt(self, page: Page) -> Tab:
        tab = Tab(str(next(self._tab_numbers)), page, self._ref_numbers, self.mask)
        page.set_default_timeout(COMMAND_SECONDS * 1000)
        page.on("popup", lambda popup: self._on_popup(tab, popup))
        self.tabs[tab.name] = tab
        try:
            tab.devtools = devtools = await page.context.new_cdp_session(page)
            tab.frame = (await devtools.send("Target.getTargetInfo"))["targetInfo"]["targetId"]
            devtools.on("Page.windowOpen", lambda _: setattr(tab, "opening", True))
            await devtools.send("Page.enable")
            if self.users_own:
                await self.filter.guard(devtools, downloads=True)
                # A tab behind the user's would not draw, and a click waits for that.
                await devtools.send("Emulation.setFocusEmulationEnabled", {"enabled": True})
            else:  # an app that was just edited must not come from the cache
                await devtools.send("Network.enable")
                await devtools.send("Network.setCacheDisabled", {"cacheDisabled": True})
        except BaseException:  # it would be unguarded
            await self.drop(tab)
            raise
        return tab

    async def _on_popup(self, opener: Tab, page: Page) -> None:
        opener.opening = False
        if len(self.tabs) >= MAX_TABS:
            await briefly(page.close)
            return
        with suppress(Error, TimeoutError):
            async with self._adopting, asyncio.timeout(COMMAND_SECONDS):
                tab = await self._adopt(page)
                self.notes.append(f"The page opened tab {tab.name}, which is now the current one.")
                await tab.catch_up()
