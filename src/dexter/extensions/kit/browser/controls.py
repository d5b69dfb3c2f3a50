"""Finding the element that an action is for, and what the policy needs to know of it."""

from functools import cache
from pathlib import Path

import msgspec
from playwright.async_api import ElementHandle, Frame, Page

from dexter.agent.tool import ToolError
from dexter.extensions.kit.browser.request_filter import web_address
from dexter.extensions.kit.consent import Control

_FOCUSED = """() => {
  let at = document.activeElement ?? document.documentElement;
  while (at.shadowRoot?.activeElement) at = at.shadowRoot.activeElement;
  return at;
}"""

_SCROLL = """(screens) => {
  const scrolls = (at) => at.scrollHeight > at.clientHeight &&
    /auto|scroll/.test(getComputedStyle(at).overflowY);
  let at = document.elementFromPoint(innerWidth / 2, innerHeight / 2);
  while (at && at !== document.body && !scrolls(at)) at = at.parentElement;
  const move = {top: screens * innerHeight, behavior: "instant"};
  at?.scrollBy(move);
  if (!at || at === document.body) scrollBy(move);
}"""


class Described(Control, frozen=True):
    downloads: bool = False


@cache
def _script() -> str:
    return Path(__file__).with_name("control.js").read_text()


async def describe(element: ElementHandle, *, pointed: bool) -> Described:
    """`pointed` is for a click, which goes to whatever lies at the element's middle."""
    try:
        return msgspec.convert(await element.evaluate(_script(), pointed), Described)
    except msgspec.ValidationError:  # a page can redefine what the script uses
        return Described()


async def focused(page: Page) -> ElementHandle:
    frame: Frame | None = page.main_frame
    while frame:
        if not (element := (await frame.evaluate_handle(_FOCUSED)).as_element()):
            raise ToolError("Nothing on the page has the focus. Name a ref.")
        frame = await element.content_frame()
    assert element
    return element


async def site_of(element: ElementHandle) -> str:
    """The URL of its own frame, since a grant for a page is none for the sites that it embeds."""
    frame = await element.owner_frame()
    while frame:
        if address := web_address(frame.url.removeprefix("blob:")):
            return address.origin
        frame = frame.parent_frame
    raise ToolError("The tab shows no web page. Use browser_navigate.")


async def scroll(page: Page, screens: float) -> None:
    """The pane in the middle of the window, or else the page."""
    await page.evaluate(_SCROLL, screens)
