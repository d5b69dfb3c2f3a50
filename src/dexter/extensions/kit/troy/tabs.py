"""The agent's tabs in one running Troy, and where they may be. The bridge would let us do anything
in any tab, so the policy is kept here."""

import asyncio
from contextlib import suppress
from typing import Any

from msgspec import Struct, field

from dexter.agent.tool import ToolError
from dexter.extensions.kit import addresses, consent
from dexter.extensions.kit.consent import Control, Reach
from dexter.extensions.kit.troy.bridge import Answer, Bridge
from dexter.runtime.admission import Permit

LOADING_SECONDS = 15.0
_POLL_SECONDS = 0.1
_CLOSING_SECONDS = 3.0


class Tab(Struct):
    id: Any
    url: str = ""
    controls: dict[str, Control] = field(default_factory=dict)
    """By ref, as Troy last described them."""


class Tabs:
    def __init__(self, bridge: Bridge, reach: Reach) -> None:
        self.bridge, self._reach = bridge, reach
        self.own: dict[str, Tab] = {}
        """The last one used comes last."""

    async def destination(self, url: str, permit: Permit) -> str:
        """The URL to give Troy, once going there is permitted."""
        address = addresses.parse(url)
        await self._reach.ask(address, permit, local=True)
        return address.url + address.fragment

    async def open(self, url: str, permit: Permit) -> Tab:
        opened = await self.bridge.open(await self.destination(url, permit))
        tab = self.own[str(opened)] = Tab(opened)
        return tab

    async def close(self, tab: Tab) -> None:
        await self.bridge.need("/close", tabId=tab.id)
        del self.own[str(tab.id)]

    async def refresh(self) -> dict[str, Answer]:
        """Gives all of Troy's, the user's too."""
        rows = (await self.bridge.need("/tabs")).rows("tabs")
        every = {str(row.fields.get("id")): row for row in rows}
        self.own = {name: tab for name, tab in self.own.items() if name in every}
        for name, tab in self.own.items():
            tab.url = every[name].text("url")
        return every

    async def choose(self, name: str) -> Tab:
        await self.refresh()
        if not (name := name or next(reversed(self.own), "")):
            raise ToolError("You have no tab open in Troy. Use the action open.")
        tab = consent.own_tab(self.own, name)
        self.own[name] = self.own.pop(name)
        return tab

    async def arrive(self, tab: Tab, permit: Permit) -> None:
        """Let it load, and judge where it is now, since a redirect may have led anywhere."""
        for _ in range(round(LOADING_SECONDS / _POLL_SECONDS)):
            row = (await self.refresh()).get(str(tab.id))
            if not row:
                raise ToolError(f"Tab {tab.id} was closed.")
            if not row.fields.get("loading"):
                break
            await asyncio.sleep(_POLL_SECONDS)
        if not tab.url.startswith(("http:", "https:")):
            raise ToolError(f"Tab {tab.id} shows no web page; perhaps it failed to load.")
        await self._reach.ask(addresses.parse(tab.url), permit, local=True)

    async def grant_after(self, answer: Answer, permit: Permit) -> bool:
        """Troy keeps a grant until it quits, so each is the user's to give."""
        if answer.text("code") != "origin" or not answer.text("origin"):
            return False
        address = addresses.parse(answer.text("origin"))
        try:
            await self._reach.ask(address, permit, local=False)
            await permit(consent.change(address.origin))
        except ToolError as error:
            raise ToolError(
                f"Troy stopped at another site, perhaps after acting. {error}"
            ) from None
        await self.bridge.need("/grant-origin", origin=address.origin)
        return True

    async def approve(self, tab: Tab, deed: str, permit: Permit) -> None:
        await permit(asked := consent.change(tab.url, deed))
        await self.arrive(tab, permit)
        if consent.change(tab.url, deed) != asked:
            raise ToolError("Not run: the tab went to another site meanwhile. Use read.")

    async def close_all(self) -> None:
        with suppress(ToolError, TimeoutError):
            async with asyncio.timeout(_CLOSING_SECONDS):
                for tab in self.own.values():
                    await self.bridge.send("/close", tabId=tab.id)
