"""A result of the browser's tools: where it is from, what went wrong there, and the page."""

from collections import Counter
from collections.abc import Iterable

from dexter.extensions.kit import quoting
from dexter.extensions.kit.browser.request_filter import Stopped
from dexter.extensions.kit.browser.tab import Tab
from dexter.system import clock
from dexter.system.text import byte_length, listed, one_line

MAX_RESULT_CHARS = 15_000
_MAX_EVENTS = 8
_EVENTS_SHARE = 4


def framed(tab: Tab, head: list[str], text: str, offset: int, most: int, again: str) -> str:
    """`again` is the tool that takes an offset into `text`."""
    most = min(most, MAX_RESULT_CHARS)
    lead = "".join(f"{line}\n" for line in [*head, *_events(tab, most // _EVENTS_SHARE)])
    part, rest = quoting.portion(text, offset, most - byte_length(lead))
    source = f"{one_line(tab.page.url, 300)} in tab {tab.name} at {clock.iso_now()}"
    more = f"Cut at {rest} of {len(text)} characters: call {again} with offset {rest}."
    return quoting.quoted(source, lead + part, more if rest else "")


def stops(stopped: Iterable[Stopped]) -> list[str]:
    sites = dict.fromkeys(one.address.origin for one in stopped if not one.download)
    notes = [
        f"The page's requests to {listed(sites)} were stopped, since they need the user's "
        "approval. Navigating there asks for it."
    ] * bool(sites)
    return notes + ["A download was stopped."] * any(one.download for one in stopped)


def _events(tab: Tab, room: int) -> list[str]:
    """Each is reported once."""
    counts = Counter(entry.text for entry in tab.log if entry.unseen)
    for entry in tab.log:
        entry.unseen = False
    lines = []
    for text, count in counts.most_common()[:_MAX_EVENTS]:
        line = f"! {text}" + f" ({count} times)" * (count > 1)
        if (room := room - byte_length(line)) >= 0:
            lines.append(line)
    more = len(counts) - len(lines)
    return lines + [f"! And {more} more, which browser_console shows."] * bool(more)
