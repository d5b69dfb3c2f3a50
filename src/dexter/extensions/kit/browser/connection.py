"""Starting a browser or attaching to one, and leaving it.

Playwright starts its driver, and the driver starts Chrome. Each is held by a pipe and ends when
that closes, so both end with us. A DevTools port would instead be open to sandboxed commands.
"""

import asyncio
import os
import re
import secrets
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from playwright.async_api import (
    BrowserContext,
    CDPSession,
    Error,
    Page,
    Playwright,
    async_playwright,
)

from dexter.agent.tool import ToolError
from dexter.extensions.kit.browser import choice, profiles
from dexter.extensions.kit.browser.choice import Attach, Launch
from dexter.extensions.kit.troy.bridge import Bridge
from dexter.system.text import one_line

Value = TypeVar("Value")
COMMAND_SECONDS = 15.0
START_SECONDS = 60.0
WIDTH, HEIGHT = 1280, 800
_LEAVING_SECONDS = 5.0
_POLL_SECONDS = 0.05
_NODE_VARIABLE = "PLAYWRIGHT_NODEJS_PATH"
_NOWHERE = "https://localhost:0/"  # Chrome refuses this port without connecting
# Playwright's own flags stop keychain prompts and most background requests. These stop the rest.
_FLAGS = (
    *("--disable-quic", "--disable-gpu", "--disable-domain-reliability", "--no-pings"),
    *(f"--{flag}={_NOWHERE}" for flag in ("gaia-url", "autofill-server-url", "gcm-checkin-url")),
    f"--component-updater=url-source={_NOWHERE}",
)
_KEPT_VARIABLES = (
    *("PATH", "HOME", "TMPDIR", "LANG", "LANGUAGE", "LC_ALL", "TZ", "FONTCONFIG_FILE"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
)
_THROW_AWAY = "Another agent has the browser's profile, so this one starts empty and is not kept."
_NO_SANDBOX = (
    "Chrome's own sandbox cannot start here. The user can install Google Chrome or their "
    f"system's chromium package, or name a running browser in {choice.CDP_VARIABLE}."
)


class Connection(Struct, frozen=True):
    context: BrowserContext
    devtools: CDPSession
    """Of the whole browser."""
    chosen: Attach | Launch
    note: str
    """For the first result."""

    @property
    def users_own(self) -> bool:
        return isinstance(self.chosen, Attach)

    async def alive(self) -> bool:
        try:
            async with asyncio.timeout(COMMAND_SECONDS):
                await self.devtools.send("Browser.getVersion")
        except Exception:  # a dead driver raises a plain one
            return False
        return True

    async def new_page(self) -> Page:
        """Troy is an Electron program, and those open no tab over the DevTools protocol."""
        if not (isinstance(self.chosen, Attach) and (troy := self.chosen.troy) and troy.has_bridge):
            return await self.context.new_page()
        bridge = Bridge(troy)
        mark = f"{bridge.origin}/dexter-{secrets.token_hex(8)}"  # no tab of the user's shows this
        await bridge.open(mark)
        while not (marked := [page for page in self.context.pages if page.url == mark]):
            await asyncio.sleep(_POLL_SECONDS)
        await marked[0].goto("about:blank")
        return marked[0]


async def connect(closing: AsyncExitStack) -> Connection:
    if not (chosen := choice.choose()):
        raise ToolError(choice.NONE)
    try:
        playwright = await _start_driver(closing)
        if isinstance(chosen, Attach):
            context, note = await _attach(playwright, chosen)
        else:
            context, note = await _launch(playwright, chosen, closing)
        assert context.browser
        return Connection(context, await context.browser.new_browser_cdp_session(), chosen, note)
    except Error as error:
        if isinstance(chosen, Launch) and "sandbox" in error.message.partition("<launching>")[0]:
            raise ToolError(_NO_SANDBOX) from None
        cause = error.message.partition("\n")[0].partition(": ")[2]
        if isinstance(chosen, Attach):
            cause = cause.replace(chosen.url, "it")
        else:
            cause = [cause, *re.findall(r"\[err\] (.+)", error.message)][-1]
        raise ToolError(f"Dexter cannot use {chosen}: {one_line(cause)}") from None


async def timed(work: Awaitable[Value]) -> Value:
    """For what Playwright would wait for without end."""
    async with asyncio.timeout(COMMAND_SECONDS):
        return await work


async def briefly(leave: Callable[[], Awaitable[object]]) -> None:
    """For closing what may be gone or hung already."""
    with suppress(Exception):
        async with asyncio.timeout(_LEAVING_SECONDS):
            await leave()


async def _start_driver(closing: AsyncExitStack) -> Playwright:
    """Playwright hands its driver our whole environment, and takes no other. It does take another
    program to run the driver with."""
    ours = str(Path(__file__).with_name("driver.sh"))
    if (node := os.environ.get(_NODE_VARIABLE)) and node != ours:
        os.environ["DEXTER_DRIVER_NODE"] = node
    os.environ[_NODE_VARIABLE] = ours
    manager = async_playwright()
    closing.push_async_callback(briefly, manager.__aexit__)
    try:
        starting = asyncio.ensure_future(manager.start())
        try:
            return await asyncio.shield(starting)
        except asyncio.CancelledError:  # a driver that is half started cannot be stopped
            await briefly(lambda: starting)
            raise
    finally:
        if not node:
            os.environ.pop(_NODE_VARIABLE, None)
        elif node != ours:
            os.environ[_NODE_VARIABLE] = node


async def _attach(playwright: Playwright, chosen: Attach) -> tuple[BrowserContext, str]:
    browser = await playwright.chromium.connect_over_cdp(
        chosen.url, no_defaults=True, timeout=COMMAND_SECONDS * 1000
    )
    # With no listener, Playwright would dismiss the dialogs in the user's tabs.
    browser.contexts[0].on("dialog", lambda dialog: None)
    return browser.contexts[0], "This is the user's own browser, signed in to their accounts."


async def _launch(
    playwright: Playwright, chosen: Launch, closing: AsyncExitStack
) -> tuple[BrowserContext, str]:
    profile = await profiles.take(closing)
    context = await playwright.chromium.launch_persistent_context(
        profile,
        executable_path=chosen.program,
        args=_FLAGS,
        env={name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ},
        chromium_sandbox=os.geteuid() != 0,
        accept_downloads=False,
        handle_sigint=False,
        viewport={"width": WIDTH, "height": HEIGHT},
        timeout=START_SECONDS * 1000,
    )
    closing.push_async_callback(briefly, context.close)
    return context, _THROW_AWAY * (profile.name != profiles.LASTING)
