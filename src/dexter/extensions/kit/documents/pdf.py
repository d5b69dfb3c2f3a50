"""A PDF's text layer as Markdown, a page at a time, with ruled tables in their place."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from statistics import median
from typing import Any

import pdfplumber
from pdfminer.pdfdocument import PDFEncryptionError
from pdfplumber.page import Page
from pdfplumber.table import Table
from pdfplumber.utils.exceptions import PdfminerException

from dexter.extensions.kit.documents import tables
from dexter.extensions.kit.documents.document import Document
from dexter.system.errors import InputError

NO_TEXT = "(This page is a picture without text, as a scanned one is.)"
SCANNED = "it is scanned, with pictures of pages and no text; run OCR on it first, as with ocrmypdf"
END_BYTES = 1024
MAX_TABLE_EDGES = 3000
"""More make a drawing, and the search for tables among them takes minutes."""
_SPACING = {"x_tolerance_ratio": 0.15}  # of the font's size: TeX writes no spaces
_HEADING_SCALE = 1.2
_HEADING_WORDS = 20
_PARAGRAPH_GAP = 0.45  # of the font's size

Word = dict[str, Any]


def markdown(path: Path, first: int = 1, last: int | None = None) -> str:
    """These pages, counted from 1, each under a heading. `InputError` names what is wrong."""
    pdf = document(path.read_bytes())
    numbers = range(first, min(last or pdf.count, pdf.count) + 1)
    return "\n\n".join("\n".join([f"## Page {n}\n", *pdf.part(n)]) for n in numbers)


def document(data: bytes) -> Document:
    if b"%%EOF" not in data.rstrip(b"\0 \r\n")[-END_BYTES:]:
        raise InputError("it is cut short: the mark that ends a PDF is missing")
    try:
        pages = pdfplumber.open(BytesIO(data)).pages
    except PdfminerException as error:
        if isinstance(error.args[0], PDFEncryptionError):
            raise InputError("it is encrypted; save a copy without the password") from None
        raise
    if not pages:
        raise InputError("it is damaged: the PDF has no pages")
    # A text's first page ends this search, and in a scan there is next to nothing to parse.
    if not any(page.chars for page in pages) and any(page.images for page in pages):
        raise InputError(SCANNED)
    return Document("a PDF", lambda number: [_page(pages[number - 1])], "page", len(pages))


def _page(page: Page) -> str:
    text = "\n".join(_lines(page)).strip().replace("\n\n\n", "\n\n")
    text = text or (NO_TEXT if page.images else "")
    page.close()
    return text


def _lines(page: Page) -> Iterator[str]:
    """In the order in which the file draws them, which keeps columns of text apart."""
    words = page.extract_words(use_text_flow=True, **_SPACING)
    if not words:
        return
    body = median(word["height"] for word in words)
    found = page.find_tables() if len(page.edges) <= MAX_TABLE_EDGES else []
    waiting = {t.bbox: t for t in found if len(t.rows) > 1 and len(t.columns) > 1}
    cells = {box: table.cells for box, table in waiting.items()}
    line: list[Word] = []
    for word in words:
        box = next((b for b in cells if _within(word, b) and _in_any(word, cells[b])), None)
        if line and (box or not _same_line(line[-1], word)):
            yield _text(line, body)
            if not -body < word["top"] - line[-1]["bottom"] < _PARAGRAPH_GAP * word["height"]:
                yield ""
            line = []
        if not box:
            line.append(word)
        elif box in waiting:
            yield f"\n{_table(waiting.pop(box))}\n"
    if line:
        yield _text(line, body)


def _within(word: Word, box: tuple[float, ...]) -> bool:
    x, y = (word["x0"] + word["x1"]) / 2, (word["top"] + word["bottom"]) / 2
    return bool(box[0] <= x < box[2] and box[1] <= y < box[3])


def _in_any(word: Word, boxes: list[tuple[float, float, float, float]]) -> bool:
    return any(_within(word, box) for box in boxes)


def _same_line(one: Word, other: Word) -> bool:
    overlap = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
    return bool(overlap > min(one["height"], other["height"]) / 3)


def _text(line: list[Word], body: float) -> str:
    large = all(word["upright"] and word["height"] > _HEADING_SCALE * body for word in line)
    return "### " * (large and len(line) <= _HEADING_WORDS) + " ".join(w["text"] for w in line)


def _table(table: Table) -> str:
    rows, lefts = table.rows, sorted({cell[0] for cell in table.cells})

    def cover(x: float, y: float) -> str:
        top = next((c[1] for c in table.cells if c[0] <= x < c[2] and c[1] <= y < c[3]), None)
        return "" if top is None else tables.FROM_LEFT if top == y else tables.FROM_ABOVE

    texts = table.extract(**_SPACING)
    return tables.table(
        [
            [cover(x, row.bbox[1]) if t is None else t for x, t in zip(lefts, found, strict=True)]
            for row, found in zip(rows, texts, strict=True)
        ]
    )
