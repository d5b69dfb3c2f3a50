"""A stretch of a transcript in brief, and one of its entries whole."""

import asyncio
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from dexter.agent.calls import unwrapped
from dexter.agent.session.entries import Entry, MessageEntry
from dexter.agent.session.store import read_header
from dexter.ai.messages import AssistantMessage
from dexter.frontends.web.cleaning import masker
from dexter.frontends.web.markdown import tree
from dexter.frontends.web.routing import Missing, Where, get
from dexter.frontends.web.transcripts import path_of
from dexter.frontends.web.transcripts.children import unfinished
from dexter.frontends.web.transcripts.items import Item, Reader
from dexter.frontends.web.transcripts.lines import Lines, lines_of
from dexter.guard.masking import Masker
from dexter.guard.spend import Spend, as_spend
from dexter.runtime.toolbox import SUBAGENT

_PARSED_REPLIES = 15
"""At each end of a stretch. The page asks for the others as they come into sight."""
_HEAD_BYTES = 2048
_CALL_ID = re.compile(rb'"toolCallId": ?"([^"]+)"')
Offset = Annotated[int, Meta(ge=0, lt=1 << 53)]


class Wanted(Struct, frozen=True):
    """With no offset, the first stretch."""

    id: str
    after: Offset = 0
    before: Offset | None = None
    around: Offset | None = None


class Stretch(Struct, frozen=True):
    items: list[Item]
    start: int = 0
    end: int = 0
    earlier: bool = False
    later: bool = False
    spend: Spend = Spend()
    models: tuple[str, ...] = ()


class Spot(Struct, frozen=True):
    id: str
    at: Offset


async def stretch(where: Where, wanted: Wanted) -> Stretch:
    masks = await masker()
    return await asyncio.to_thread(lambda: _stretch(path_of(wanted.id, where.here), wanted, masks))


async def entry(where: Where, spot: Spot) -> dict[str, list[Item]]:
    masks = await masker()
    found = await asyncio.to_thread(lambda: _whole(path_of(spot.id, where.here), spot.at, masks))
    return {"items": found}


def _stretch(path: Path, wanted: Wanted, masks: Masker) -> Stretch:
    if not path.exists():
        return Stretch([])
    with lines_of(path) as lines:
        reader = Reader(masks, read_header(path).cwd, whole=False)
        start = end = lines.start_of(wanted.after)
        if wanted.before is not None:
            start = end = lines.before(lines.start_of(wanted.before))
        elif wanted.around is not None:
            start = end = _around(lines, lines.start_of(wanted.around))
        items: list[Item] = []
        replies = []
        for at, end in lines.stretch(start):
            found = lines.entry(at, end)
            items += reader.items(found, at) if found else _unread(lines, at, end)
            replies += _reply(found)
        for index in _outermost(items):
            items[index] = _parsed(items[index])
        spend = sum((as_spend(r.usage) for r in replies if r.usage.total_tokens), Spend())
        models = tuple(map(reader.line, dict.fromkeys(f"{r.provider}/{r.model}" for r in replies)))
        return Stretch(items, start, end, start > lines.first, end < lines.end, spend, models)


def _around(lines: Lines, at: int) -> int:
    """A file that fits is shown whole."""
    last = lines.before(lines.end)
    if last <= at:
        return last
    half = lines.before(at, 0.5)
    return half if any(start == at for start, _ in lines.stretch(half)) else at


def _whole(path: Path, at: int, masks: Masker) -> list[Item]:
    with lines_of(path) as lines:
        start, end = next(lines.stretch(lines.start_of(at)), (None, 0))
        if start != at:
            raise Missing("No entry of the transcript starts there; load it again.")
        if not (found := lines.entry(at, end)):
            return _unread(lines, at, end)
    cwd = read_header(path).cwd
    reader = Reader(masks, cwd, whole=True)
    calls = {c.id: unwrapped(c.name, c.arguments) for reply in _reply(found) for c in reply.calls}
    items = list(map(_parsed, reader.items(found, at)))
    for index, item in enumerate(items):
        if item.kind == "call" and calls[item.call][0] == SUBAGENT:
            children = unfinished(calls[item.call][1], found.timestamp, cwd, reader.line)
            items[index] = replace(item, children=tuple(children))
    return items


def _reply(found: Entry | None) -> list[AssistantMessage]:
    message = found.message if isinstance(found, MessageEntry) else None
    return [message] if isinstance(message, AssistantMessage) else []


def _outermost(items: list[Item]) -> Iterable[int]:
    replies = [index for index, item in enumerate(items) if item.kind == "reply" and not item.cut]
    return {*replies[:_PARSED_REPLIES], *replies[-_PARSED_REPLIES:]}


def _parsed(item: Item) -> Item:
    return replace(item, tree=tree(item.text)) if item.kind == "reply" else item


def _unread(lines: Lines, at: int, end: int) -> list[Item]:
    head = lines.text(at, min(end, at + _HEAD_BYTES))
    if lines.fits(at, end):
        return [Item(at, "mark", "A damaged line is left out")] if head.strip() else []
    text = f"An entry of {(end - at) >> 20} MB is too large to show"
    if call := _CALL_ID.search(head):
        return [Item(at, "result", "result", f"{text}.", call=call[1].decode(errors="replace"))]
    return [Item(at, "mark", text)]


ROUTES = (get("transcript", Wanted, stretch), get("transcript/entry", Spot, entry))
