"""As much of the chosen pages as one result holds. This runs in isolation."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from dexter.agent.truncation import line_budget
from dexter.extensions.kit.documents import formats, tables
from dexter.extensions.kit.documents.document import Document
from dexter.extensions.kit.quoting import FRAME_BYTES, portion
from dexter.system.errors import InputError
from dexter.system.text import byte_length, listed, one_line, well_formed

MAX_PAGES = 50
"""In one result for the model, however little they hold: each takes time."""
MAX_SHEETS_LISTED = 40
MAX_PAGES_CHARS = 500
_SPAN = re.compile(r"\s*([0-9]+)\s*(?:(-)\s*([0-9]*)\s*)?")


class Request(Struct, frozen=True):
    path: bytes
    pages: str
    sheet: str
    offset: int
    """In the characters of the first chosen page."""
    max_bytes: int
    for_program: bool = False


class Excerpt(Struct, frozen=True):
    source: str
    text: str
    rest: str
    """The arguments that give what was left out."""


def excerpt(request: Request) -> Excerpt:
    document = formats.document(Path(os.fsdecode(request.path)))
    numbers = _chosen(document, request)
    room, lines = request.max_bytes - FRAME_BYTES, line_budget(request.max_bytes)
    text = _sheet_list(document, room // 4) if not (request.pages or request.sheet) else ""
    offset, done, following = request.offset, 0, None
    for number in numbers if request.for_program else numbers[:MAX_PAGES]:
        body = _until(document.part(number), offset + request.max_bytes)
        if offset > len(body):
            raise InputError(f"the offset {offset} is past the end, at {len(body)}")
        header = tables.open_header(body[:offset])
        lead = text + _heading(document, number) + header * (byte_length(header) < room // 4)
        whole = f"{lead}{body[offset:] if body else '(Empty.)'}\n\n"
        if byte_length(whole) <= room and whole.count("\n") <= lines:
            text, offset, done = whole, 0, done + 1
            continue
        if not done:
            part, following = portion(body, offset, request.max_bytes - byte_length(lead))
            text, done = lead + part, int(following is None)
        break
    source = document.kind
    if document.unit:
        shown = numbers[: max(done, 1)]
        source += f", {document.unit}{'s' * (len(shown) > 1)} {_spans(shown)} of {document.count}"
    if following or request.offset:
        source += f", from character {request.offset}" if request.offset else ", in part"
    return Excerpt(source, text, _rest(document, request, numbers[done:], following or 0))


def _rest(document: Document, request: Request, left: Sequence[int], offset: int) -> str:
    """What to change in the call."""
    changes = [f'pages="{_spans(left)}"'] if document.unit and not request.sheet else []
    if offset or request.offset:
        changes.append(f"offset={offset}")
    return ", ".join(changes) if left else ""


def _chosen(document: Document, request: Request) -> Sequence[int]:
    if request.sheet:
        return [_sheet_number(document.sheets, request.sheet)]
    if not request.pages:
        if not document.count:
            raise InputError(f"it has no {document.unit}s")
        every = range(1, document.count + 1)
        return [n for n in every if n not in document.hidden] or every
    numbers: set[int] = set()
    for given in request.pages.split(","):
        if len(request.pages) > MAX_PAGES_CHARS or not (span := _SPAN.fullmatch(given)):
            raise InputError(f"pages must be like 3, 2-5,9 or 7-, in {MAX_PAGES_CHARS} characters")
        first = int(span[1])
        last = int(span[3] or document.count) if span[2] else first
        if first != 1 and not document.unit:
            raise InputError(f"{document.kind} has no fixed pages; leave out pages")
        if not 1 <= first <= min(last, document.count):
            raise InputError(f"it has {document.unit}s 1 to {document.count}, not {given.strip()}")
        numbers.update(range(first, min(last, document.count) + 1))
    return sorted(numbers)


def _sheet_number(sheets: Sequence[str], name: str) -> int:
    if not sheets:
        raise InputError("it is no workbook; leave out sheet")
    for number, sheet in enumerate(sheets, 1):
        if sheet.strip().casefold() == name.strip().casefold():
            return number
    raise InputError(f"it has no sheet of that name, only {listed(sheets, MAX_SHEETS_LISTED)}")


def _sheet_list(document: Document, most: int) -> str:
    names = [_name(document, number) for number in range(1, len(document.sheets) + 1)]
    hint = " A hidden sheet is read only if pages or sheet names it." * bool(document.hidden)
    return f"Sheets: {one_line('; '.join(names), most)}.{hint}\n\n" if len(names) > 1 else ""


def _heading(document: Document, number: int) -> str:
    return f"## {document.unit.title()} {_name(document, number)}\n\n" if document.unit else ""


def _name(document: Document, number: int) -> str:
    title = f": {one_line(document.sheets[number - 1], 40)}" if document.sheets else ""
    return f"{number}{title}{' (hidden)' * (number in document.hidden)}"


def _until(pieces: Iterable[str], enough: int) -> str:
    taken, length = [], -1
    for piece in pieces:
        taken.append(piece)
        if (length := length + len(piece) + 1) > enough:
            break
    return well_formed("\n".join(taken))


def _spans(numbers: Sequence[int]) -> str:
    present = set(numbers)
    firsts = (n for n in numbers if n - 1 not in present)
    lasts = (n for n in numbers if n + 1 not in present)
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))
