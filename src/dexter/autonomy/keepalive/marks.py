"""The only two changes that the harness makes to a roadmap. Every other byte stays."""

import re

from dexter.autonomy.keepalive.roadmap import Item, Roadmap, is_roadmap
from dexter.system.errors import InputError
from dexter.system.text import one_line

_REASON_CHARS = 300
Edit = tuple[int, int, str]


def ticked(roadmap: Roadmap, item: Item) -> bytes:
    return _edited(roadmap, [_tick(item)])


def blocked(roadmap: Roadmap, item: Item, reason: str) -> bytes:
    # A backtick or an arrow could pair with one in the title, and hide the mark.
    plain = re.sub("--+>", "->", one_line(reason, _REASON_CHARS).replace("`", "'"))
    return _edited(roadmap, [_block(item, plain.replace("<!--", "<!-"))])


def blended(path: str, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """The user's version, `theirs`, with the marks that we have made since `base`. By lines, a
    tick would conflict with an item added next to it. An item that was reworded gets no mark.

    None if this is no roadmap, or if we have changed more than marks."""
    if not is_roadmap(path):
        return None
    try:
        before, marked, wanted = Roadmap(base), Roadmap(ours), Roadmap(theirs)
    except InputError:
        return None
    if _marked_like(before, before, marked) != ours:
        return None
    return _marked_like(wanted, before, marked)


def _marked_like(roadmap: Roadmap, before: Roadmap, marked: Roadmap) -> bytes:
    old, new = ({item.key: item for item in each.items} for each in (before, marked))
    edits = []
    for item in roadmap.items:
        if (was := old.get(item.key)) and (now := new.get(item.key)) and not item.done:
            if now.done and not was.done:
                edits.append(_tick(item))
            if now.blocked is not None and was.blocked is item.blocked is None:
                edits.append(_block(item, now.blocked))
    return _edited(roadmap, edits)


def _tick(item: Item) -> Edit:
    start, end = item.box
    return start, min(start + 1, end), "x"


def _block(item: Item, reason: str) -> Edit:
    return item.end, item.end, f" BLOCKED: {reason}"


def _edited(roadmap: Roadmap, edits: list[Edit]) -> bytes:
    parts, at = [], 0
    for start, end, text in edits:
        parts += [roadmap.text[at:start], text]
        at = end
    return "".join([*parts, roadmap.text[at:]]).encode(errors="surrogateescape")
