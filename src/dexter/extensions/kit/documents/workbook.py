"""XLSX, a row at a time. Formulas are never calculated."""

import re
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from functools import cache
from io import BytesIO
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from dexter.extensions.kit.documents import tables
from dexter.extensions.kit.documents.document import Document

_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+[0-9]+:[A-Z]+[0-9]+)""")
_FORMULA = re.compile(rb"</(?:\w+:)?f>")
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
_CURRENCY = re.compile(r"\[\$([^\]-]+)|(?<![\[_*])([$€£¥₹])")
_UNIT = re.compile(r'"([^\s"]+) ?"[\\ ]*[#0,.]*[#0]|[#0,.]*[#0][\\ ]*" ?([^\s"]+)"')
"""A comma after the digits divides them by a thousand, and the unit would then be wrong."""

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, from 1."""


def document(data: bytes) -> Document:
    @cache
    def sheets(values: bool) -> Any:
        book = openpyxl.load_workbook(BytesIO(data), True, data_only=values, keep_links=False)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some writers state too small a size
        return book.worksheets

    def rows(number: int) -> Iterator[list[str]]:
        sheet = sheets(True)[number - 1]
        with sheet._get_source() as source:  # the streaming reader passes over merged cells
            xml = source.read()
        waiting = [range_boundaries(ref.decode()) for ref in _MERGED.findall(xml)]
        waiting.sort(key=lambda box: -box[1])
        formulas = sheets(False)[number - 1].values if _FORMULA.search(xml) else iter(())
        merged: list[Box] = []
        for at, row in enumerate(sheet.rows, 1):
            while waiting and waiting[-1][1] <= at:
                merged.append(waiting.pop())
            merged = [box for box in merged if at <= box[3]]
            written = next(formulas, None) or [None] * len(row)
            yield _marked([_text(*pair) for pair in zip(row, written, strict=True)], at, merged)

    every = sheets(True)
    return Document(
        "an Excel workbook",
        lambda number: tables.grid(rows(number), numbered=True),
        "sheet",
        len(every),
        [sheet.title for sheet in every],
        frozenset(n for n, sheet in enumerate(every, 1) if sheet.sheet_state != "visible"),
    )


def _marked(cells: list[str], row: int, merged: list[Box]) -> list[str]:
    for left, top, right, _ in merged:
        for at in range(left - 1, min(right, len(cells))):
            if row > top or at >= left:
                cells[at] = tables.FROM_ABOVE if row > top else tables.FROM_LEFT
    return cells


def _text(cell: Any, formula: Any) -> str:
    match value := cell.value:
        case None if formula and cell.data_type != "str":  # which is a result of no characters
            return f"{getattr(formula, 'text', formula)} (not calculated)"
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return _number(value, cell.number_format or "")
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case _:
            return str(value)


def _number(value: float, style: str) -> str:
    """With its unit, and to the 15 digits that a spreadsheet keeps, not rounded as it is shown."""
    if "%" in _LITERAL.sub("", style):
        return f"{value * 100:.15g}%"
    if isinstance(value, int) and set(style) == {"0"}:
        return f"{value:0{len(style)}}"
    digits = str(value) if isinstance(value, int) else f"{value:.15g}"
    if currency := _CURRENCY.search(style):
        return f"{digits} {currency[1] or currency[2]}"
    unit = _UNIT.fullmatch(style.partition(";")[0])
    return f"{digits} {unit[1] or unit[2]}" if unit else digits
