"""A PDF's text layer as Markdown, a page at a time, with ruled tables in their place."""

import re
import unicodedata
from collections.abc import Iterator
from io import BytesIO
from itertools import groupby
from statistics import median

import pdfplumber
from pdfminer.pdfdocument import PDFEncryptionError
from pdfminer.pdftypes import dict_value, list_value, resolve1
from pdfminer.psparser import PSLiteral, literal_name
from pdfminer.utils import decode_text
from pdfplumber.page import Page
from pdfplumber.utils.exceptions import PdfminerException
from pdfplumber.utils.text import LIGATURES

from dexter.extensions.kit.documents import pdf_tables
from dexter.extensions.kit.documents.document import ENCRYPTED, Document
from dexter.extensions.kit.documents.pdf_tables import Word
from dexter.system.errors import InputError

NO_TEXT = "(This page is a picture without text, as a scanned one is.)"
NO_LETTERS = "(The fonts of this page do not say which letters they draw, so it needs OCR.)"
RIGHT_TO_LEFT = "(Right-to-left text on this page may be in reverse order; pdftotext reads it.)"
SCANNED = "it is scanned, with pictures of pages and no text; run OCR on it first, as with ocrmypdf"
END_BYTES = 1024
_UNKNOWN_GLYPH = re.compile(r"\(cid:[0-9]+\)")
_WORD_GAP = 0.15  # of the font's size: TeX writes no spaces
_SCRIPT_SCALE, _SCRIPT_SHIFT = 0.85, 0.25  # of the size of the text before it
_HEADING_SCALE = 1.2
_HEADING_WORDS = 20
_PARAGRAPH_GAP = 0.45  # of the font's size


def document(data: bytes) -> Document:
    if b"%%EOF" not in data.rstrip(b"\0 \r\n")[-END_BYTES:]:
        raise InputError("it is cut short: the mark that ends a PDF is missing")
    try:
        pages = pdfplumber.open(BytesIO(data)).pages
    except PdfminerException as error:
        if isinstance(error.args[0], PDFEncryptionError):
            raise InputError(ENCRYPTED) from None
        raise
    if not pages:
        raise InputError("it is damaged: the PDF has no pages")
    # A text's first page ends this search, and in a scan there is next to nothing to parse.
    if not any(page.chars for page in pages) and any(page.images for page in pages):
        raise InputError(SCANNED)
    return Document("a PDF", lambda number: [_page(pages[number - 1])], "page", len(pages))


def _page(page: Page) -> str:
    text = "\n".join([*_lines(page), *_entries(page)]).strip().replace("\n\n\n", "\n\n")
    text = _UNKNOWN_GLYPH.sub("\ufffd", text) or (NO_TEXT if page.images else "")
    page.close()
    if any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in set(text)):
        text = f"{RIGHT_TO_LEFT}\n\n{text}"
    return NO_LETTERS if 2 * text.count("\ufffd") > len(text) else text


def _lines(page: Page) -> Iterator[str]:
    """In the order in which the file draws them, which keeps columns of text apart."""
    words = page.extract_words(use_text_flow=True, x_tolerance_ratio=_WORD_GAP, return_chars=True)
    if not words:
        return
    body = median(word["height"] for word in words)
    found = pdf_tables.found(page)
    homes = [next(filter(None, (table.take(word) for table in found)), None) for word in words]
    shown = set()
    for table, run in groupby(zip(homes, words, strict=True), lambda pair: pair[0]):
        if not table:
            yield from _prose([word for _, word in run], body)
        elif table not in shown:
            shown.add(table)
            yield f"\n{table.markdown(_joined)}\n"


def _entries(page: Page) -> Iterator[str]:
    """What people filled in or noted, which lies on top of the page's own text."""
    for mark in map(dict_value, list_value(page.page_obj.annots or [])):
        kind = _string(mark.get("Subtype"))
        field = {**dict_value(mark.get("Parent", {})), **mark}
        if kind == "Widget" and (value := _string(field.get("V"))):
            yield f"\nField {_string(field.get('T'))}: {value}"
        elif kind not in ("Link", "Popup") and (note := _string(mark.get("Contents"))):
            yield f"\nComment: {note}"


def _string(value: object) -> str:
    found = resolve1(value)
    if isinstance(found, PSLiteral):
        return literal_name(found)
    return decode_text(found).replace("\r", "\n") if isinstance(found, bytes) else ""


def _rows(words: list[Word]) -> list[list[Word]]:
    rows: list[list[Word]] = []
    for word in words:
        if rows and _same_line(rows[-1][-1], word):
            rows[-1].append(word)
        else:
            rows.append([word])
    return rows


def _same_line(one: Word, other: Word) -> bool:
    overlap = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
    return bool(overlap > min(one["height"], other["height"]) / 3)


def _joined(words: list[Word]) -> str:
    return "\n".join(_line(row) for row in _rows(words))


def _line(row: list[Word]) -> str:
    """What is small and raised is marked, or ten to the sixth would read as 106."""
    text, base = "", row[0]["chars"][0]
    for word in row:
        first = word["chars"][0]
        # The library also ends a word where the size of its letters changes.
        touches = abs(first["x0"] - base["x1"]) < _WORD_GAP * base["size"]
        if text and not (touches and round(first["size"]) != round(base["size"])):
            text, base = f"{text} ", first
        for char in word["chars"]:
            small = char["upright"] and char["size"] < _SCRIPT_SCALE * base["size"]
            if small and base["bottom"] - char["bottom"] > _SCRIPT_SHIFT * base["size"]:
                text += f"<sup>{char['text']}</sup>"
            else:
                text, base = text + LIGATURES.get(char["text"], char["text"]), char
    return text.replace("</sup><sup>", "")


def _prose(words: list[Word], body: float) -> Iterator[str]:
    bottom = words[0]["top"]
    for row in _rows(words):
        if not -body < row[0]["top"] - bottom < _PARAGRAPH_GAP * row[0]["height"]:
            yield ""
        bottom = row[-1]["bottom"]
        large = all(word["upright"] and word["height"] > _HEADING_SCALE * body for word in row)
        yield "### " * (large and len(row) <= _HEADING_WORDS) + _joined(row)
