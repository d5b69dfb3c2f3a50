"""CSV, whichever separator it has."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from io import StringIO
from itertools import islice

from bs4.dammit import UnicodeDammit

from dexter.extensions.kit.documents import tables
from dexter.extensions.kit.documents.document import Document
from dexter.system.errors import InputError

MAX_CELL_CHARS = 1024**2
_SAMPLE_CHARS = 256 * 1024
_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
"""Of two that fit as well, the earlier is less likely to be part of the values."""
_DECLARED = re.compile(r'"?sep=([\t;,|])"?\r?\n')


def document(data: bytes) -> Document:
    csv.field_size_limit(MAX_CELL_CHARS)
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if declared := _DECLARED.match(text):
        text, separator = text[declared.end() :], declared[1]
    else:
        separator = max(_SEPARATORS, key=lambda one: _fit(text[:_SAMPLE_CHARS], one))
    kind = f"a CSV file in {decoded.original_encoding}, split at {_SEPARATORS[separator]}"
    return Document(kind, lambda _: tables.grid(_rows(text, separator)))


def _fit(sample: str, separator: str) -> tuple[int, bool]:
    """How many rows it splits alike. `csv.Sniffer` is misled by titles and decimal commas."""
    rows = csv.reader(StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
    sizes = [len(row) for row in islice(rows, tables.SAMPLE_ROWS) if row]
    split = Counter(size for size in sizes if size > 1)
    stray = split.total() == 1 and len(sizes) > 2  # it only happens to be in one value
    alike = 0 if stray else max(split.values(), default=0)
    return alike, not alike and separator == ","


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        yield from StringIO(text, newline="")
        ended = True

    # The strict dialect would also refuse a stray quote, which loses nothing.
    reader, line = csv.reader(lines(), delimiter=separator, skipinitialspace=True), 1
    try:
        for row in reader:
            if ended:
                raise InputError(f"it is cut short or damaged: a quote on line {line} never closes")
            line = reader.line_num + 1
            yield row
    except csv.Error:
        raise InputError(f"a cell on line {line} is over {MAX_CELL_CHARS} characters") from None
