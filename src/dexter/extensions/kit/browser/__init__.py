"""The nine `browser_*` tools: Chrome or Chromium, driven through Playwright."""

import asyncio
from functools import partial
from importlib import import_module
from typing import Annotated, Literal

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext, ToolOutput, no_effects
from dexter.extensions.kit import extra
from dexter.extensions.kit.browser import choice
from dexter.extensions.kit.readiness import Readiness
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.settings import Settings

_GUIDE = (
    "The browser_* tools are browser_navigate, _snapshot, _click, _type, _select, _press, "
    "_screenshot, _console and _tabs. Start with browser_navigate. Each action answers with what "
    "changed on the page and with new console errors, so no snapshot is needed after it."
)
Ref = Annotated[str, Meta(description="From a snapshot, such as e12", max_length=20)]
Offset = Annotated[int, Meta(ge=0, description="Continues a result that was cut")]
Dialog = Annotated[
    str | None,
    Meta(description="Accept a confirm or prompt dialog, with this answer. Else it is dismissed"),
]


class Navigate(Struct):
    url: Annotated[str, Meta(description="An http(s) URL, or back, forward or reload")]
    new_tab: bool = False


class Snapshot(Struct):
    find: Annotated[str, Meta(description="Only the lines that hold this text")] = ""
    wait_for: Annotated[str, Meta(description="Text to wait for, up to 15 s")] = ""
    scroll: Literal["down", "up", "top", "bottom"] | None = None
    offset: Offset = 0


class Click(Struct):
    ref: Ref
    how: Literal["click", "double", "right", "hover"] = "click"
    dialog: Dialog = None


class Type(Struct):
    ref: Ref
    text: str
    submit: Annotated[bool, Meta(description="Then press Enter")] = False


class Select(Struct):
    ref: Ref
    options: Annotated[list[str], Meta(description="Their labels")]


class Press(Struct):
    key: Annotated[str, Meta(description="Such as Enter, Escape or Control+A", min_length=1)]
    ref: Ref = ""
    dialog: Dialog = None


class Screenshot(Struct):
    ref: Ref = ""
    full_page: bool = False
    width: Annotated[int, Meta(ge=200, le=2000, description="Resize the window first")] | None = (
        None
    )


class Console(Struct):
    errors_only: bool = False
    offset: Offset = 0


class Tabs(Struct):
    select: int | None = None
    close: int | None = None


Arguments = Navigate | Snapshot | Click | Type | Select | Press | Screenshot | Console | Tabs
_DESCRIPTIONS: dict[type[Arguments], str] = {
    Navigate: "Open a URL in a real browser (Chrome), to try or test a web app on localhost or "
    "use a site that needs JavaScript. Gives a snapshot of the page, with refs to act on.",
    Snapshot: "Read the browser's page: its text, and its elements with their refs. It can first "
    "scroll, or wait for a text.",
    Click: "Click a button, link or checkbox on the browser's page, or hover over it.",
    Type: "Type text into a form's field on the browser's page, in place of what it holds.",
    Select: "Choose options of a dropdown (select) on the browser's page.",
    Press: "Press a keyboard key on the browser's page, in the focused element or at a ref.",
    Screenshot: "Take a screenshot of the browser's page or of one element, to see how it looks.",
    Console: "Show the browser tab's console log, JavaScript errors and failed network requests.",
    Tabs: "List your browser tabs, switch to one or close one.",
}


def tools(api: ExtensionAPI) -> list[Tool]:
    async def run(name: str, args: Arguments, context: ToolContext) -> ToolOutput:
        extra.require("playwright")
        await asyncio.to_thread(import_module, "playwright.async_api")  # it takes a while
        from dexter.extensions.kit.browser.actions import Actions

        return await api.session._one(Actions).run(name, args, context)

    # None is `read_only`, which would let the calls of one reply run out of their order.
    names = {shape: f"browser_{shape.__name__.lower()}" for shape in _DESCRIPTIONS}
    return [
        Tool(
            name, _DESCRIPTIONS[shape], shape, partial(run, name), effects=no_effects, _guide=_GUIDE
        )
        for shape, name in names.items()
    ]


def readiness(settings: Settings) -> list[Readiness]:
    if how := extra.missing("playwright"):
        return [Readiness("browser_*", False, how)]
    chosen = choice.choose()
    return [Readiness("browser_*", bool(chosen), f"It uses {chosen}." if chosen else choice.NONE)]
