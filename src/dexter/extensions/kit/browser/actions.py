"""What each `browser_*` tool does."""

import asyncio
import base64
import re
from collections.abc import Awaitable

from msgspec import Struct
from msgspec.structs import replace
from playwright.async_api import Error, FloatRect

from dexter.agent.tool import ToolContext, ToolError, ToolOutput
from dexter.ai.images import MAX_SIDE_PIXELS
from dexter.ai.messages import Image
from dexter.extensions.kit import browser as tools
from dexter.extensions.kit import consent, quoting
from dexter.extensions.kit.browser import controls, outline, report
from dexter.extensions.kit.browser.connection import COMMAND_SECONDS, HEIGHT, WIDTH, timed
from dexter.extensions.kit.browser.interaction import Failed, Interaction
from dexter.extensions.kit.browser.tab import Tab
from dexter.extensions.kit.browser.window import Window
from dexter.runtime.session import Session
from dexter.system import clock
from dexter.system.text import one_line

MAX_SCREENSHOT_PIXELS = 2 * MAX_SIDE_PIXELS
"""Of height. A longer one would be shrunk past reading."""
_PROBE_SECONDS = 2.0
_POLL_SECONDS = 0.2
_SCROLLS = {"down": 0.8, "up": -0.8, "bottom": 1e4, "top": -1e4}
_OBSTACLE = re.compile(r"- (.*(?:intercepts pointer events|element is not \w+|did not find.*))")


class Call(Struct, frozen=True):
    interaction: Interaction
    max_bytes: int


class Actions:
    def __init__(self, session: Session) -> None:
        self._admission = session._parts.admission
        self._window = Window(self._admission.permissions, session._parts.secrets.mask)
        self._turn = asyncio.Lock()
        session._parts.setup.sources.push_async_callback(self._window.close)

    async def run(self, name: str, args: tools.Arguments, context: ToolContext) -> ToolOutput:
        window = self._window
        permit = self._admission.permit_for(name, args, context)
        call = Call(Interaction(window, permit), context.max_bytes)
        async with self._turn:
            await window.tidy()
            try:
                output = await self._run(args, call)
            except ToolError as error:
                output = ToolOutput(str(error), is_error=True)
            except (Error, TimeoutError) as error:
                output = ToolOutput(await self._recover(error), is_error=True)
            notes, window.notes = window.notes, []
        return replace(output, text="\n".join([*notes, output.text]))

    async def _run(self, args: tools.Arguments, call: Call) -> ToolOutput:
        match args:
            case tools.Navigate():
                return await self._acting(call.interaction.navigate(args), call, whole=True)
            case tools.Snapshot():
                return await self._snapshot(args, call)
            case tools.Click():
                return await self._acting(call.interaction.click(args), call)
            case tools.Type():
                return await self._acting(call.interaction.fill(args), call)
            case tools.Select():
                return await self._acting(call.interaction.select(args), call)
            case tools.Press():
                return await self._acting(call.interaction.press(args), call)
            case tools.Screenshot():
                return await self._screenshot(args, call)
            case tools.Console():
                return await self._console(args, call)
            case tools.Tabs():
                return await self._tabs(args, call)

    async def _acting(self, act: Awaitable[None], call: Call, *, whole: bool = False) -> ToolOutput:
        window, trouble = self._window, ""
        try:
            try:
                await act
            except Failed as error:
                trouble = str(error)
            except Error as error:
                trouble = _cause(error)
                if "waiting for scheduled navigations" in error.message:
                    trouble += " It was done, but the next page did not answer."
                    await window.current().stop_loading()
            if not window.tabs:
                raise ToolError(f"No tab could be opened. {trouble}")
            await window.settle()
            if await call.interaction.follow_stopped():
                trouble = ""
        finally:
            for tab in window.tabs.values():
                tab.heading, tab.answer = "", None
        await window.tidy()
        if not window.tabs and not trouble:
            return ToolOutput("No tab is open now.")
        tab = await call.interaction.readable()
        before, lines = tab.seen, await self._look(tab)
        changed = None if whole else outline.changes(before, lines)
        text = await self._page(tab, changed or lines, call, [trouble] * bool(trouble))
        return ToolOutput(text, is_error=bool(trouble))

    async def _look(self, tab: Tab) -> list[str]:
        try:
            tab.seen = await timed(tab.look())
        except Error:  # most often the page has just moved on
            await tab.settle()
            tab.seen = await timed(tab.look())
        return tab.seen

    async def _page(self, tab: Tab, lines: list[str], call: Call, head: list[str]) -> str:
        tab.text = "\n".join(lines) or "The page is empty."
        if title := await timed(tab.page.title()):
            head = [*head, f"Title: {one_line(self._window.mask(title))}"]
        self._window.notes += report.stops(self._window.filter.stopped)
        self._window.filter.stopped.clear()
        return report.framed(tab, head, tab.text, 0, call.max_bytes, "browser_snapshot")

    async def _recover(self, error: Error | TimeoutError) -> str:
        """A tab whose script never ends could not even navigate, so it is closed."""
        window = self._window
        await window.tidy()
        if window.tabs:
            await (tab := window.current()).stop_loading()
            try:
                async with asyncio.timeout(_PROBE_SECONDS):
                    await tab.page.evaluate("0")
            except (Error, TimeoutError):
                await window.drop(tab)
                return f"Tab {tab.name} stopped answering, and was closed."
        if isinstance(error, TimeoutError):
            return f"The browser did not answer in {COMMAND_SECONDS:g} s."
        return quoting.quoted("the browser", _cause(error))

    async def _snapshot(self, args: tools.Snapshot, call: Call) -> ToolOutput:
        tab = await call.interaction.readable()
        if args.offset:
            most, again = call.max_bytes, "browser_snapshot"
            return ToolOutput(report.framed(tab, [], tab.text, args.offset, most, again))
        if args.scroll:
            await timed(controls.scroll(tab.page, _SCROLLS[args.scroll]))
            await tab.settle()
        loop, known = asyncio.get_running_loop(), tab.seen
        lines, deadline = await self._look(tab), loop.time() + COMMAND_SECONDS
        while (absent := args.wait_for and not _holding(lines, args.wait_for)) and (
            loop.time() < deadline
        ):
            await asyncio.sleep(_POLL_SECONDS)
            lines = await self._look(tab)
        if args.find:
            tab.seen = known  # what changed in the other lines is yet to be told
            lines = outline.excerpt(lines, _holding(lines, args.find)) or ["No line holds that."]
        head = [f"The text did not appear in {COMMAND_SECONDS:g} s."] * bool(absent)
        return ToolOutput(await self._page(tab, lines, call, head), is_error=bool(absent))

    async def _screenshot(self, args: tools.Screenshot, call: Call) -> ToolOutput:
        tab, said = await call.interaction.readable(), "The screenshot follows."
        page = tab.page
        if args.width:
            await timed(page.set_viewport_size({"width": args.width, "height": HEIGHT}))
        if args.ref:
            try:
                data = await (await call.interaction.element(args.ref)).screenshot(scale="css")
            except Failed as error:
                raise ToolError(f"{error} Use browser_snapshot.") from None
        else:
            width = page.viewport_size["width"] if page.viewport_size else 2 * WIDTH
            top = FloatRect(x=0, y=0, width=width, height=MAX_SCREENSHOT_PIXELS)
            clip = top if args.full_page else None
            data = await page.screenshot(full_page=args.full_page, clip=clip, scale="css")
            if int.from_bytes(data[20:24]) == MAX_SCREENSHOT_PIXELS:  # a PNG's height
                said += " The page goes on below it: scroll with browser_snapshot."
        text = report.framed(tab, [], said, 0, call.max_bytes, "")
        return ToolOutput(text, images=(Image(base64.b64encode(data).decode(), "image/png"),))

    async def _console(self, args: tools.Console, call: Call) -> ToolOutput:
        tab = await call.interaction.readable()
        for entry in tab.log:
            entry.unseen = False
        lines = [entry.text for entry in tab.log if entry.error or not args.errors_only]
        text = "\n".join(lines) or "Nothing was logged."
        return ToolOutput(
            report.framed(tab, [], text, args.offset, call.max_bytes, "browser_console")
        )

    async def _tabs(self, args: tools.Tabs, call: Call) -> ToolOutput:
        window = self._window
        if args.close is not None:
            await window.drop(consent.own_tab(window.tabs, str(args.close)))
        if args.select is not None:
            window.select(consent.own_tab(window.tabs, str(args.select)))
            return await self._snapshot(tools.Snapshot(), call)
        if not window.tabs:
            return ToolOutput("No tab is open.")
        lines = [
            f"- tab {tab.name}{' [current]' * (tab is window.current())} {one_line(tab.page.url)}"
            for tab in sorted(window.tabs.values(), key=lambda tab: int(tab.name))
        ]
        return ToolOutput(quoting.quoted(f"the browser at {clock.iso_now()}", "\n".join(lines)))


def _holding(lines: list[str], text: str) -> set[int]:
    wanted = " ".join(text.casefold().split())
    return {at for at, line in enumerate(lines) if wanted in line.replace('\\"', '"').casefold()}


def _cause(error: Error) -> str:
    """Playwright's first line, and the last obstacle in its log."""
    first = re.sub(r"^\w+\.\w+: (Error: )?", "", error.message.partition("\n")[0])
    return one_line(" ".join([f"Failed: {first}", *_OBSTACLE.findall(error.message)[-1:]]), 500)
