"""A terminal's cells, as tmux captures them, drawn as a picture."""

import functools
import re
from dataclasses import dataclass, replace

from PIL import Image, ImageDraw, ImageFont

from dexter.frontends.tui.colours import Rgb
from dexter.frontends.tui.lines import graphemes, width

CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 18, 12
_FONT_PIXELS = 15
_SGR = re.compile(r"\x1b\[([\d;]*)m")
_TURNS_ON = {1: "bold", 3: "italic", 4: "underline"}
_TURNS_OFF = {22: "bold", 23: "italic", 24: "underline"}


@dataclass(frozen=True)
class Pen:
    ink: Rgb
    paper: Rgb
    marks: frozenset[str] = frozenset()


Cell = tuple[str, Pen]


def cells_of(capture: str, plain: Pen) -> list[list[Cell]]:
    """Colours must be given as red, green and blue. A pen lasts from one row into the next."""
    rows, pen = [], plain
    for text in capture.removesuffix("\n").split("\n"):
        row: list[Cell] = []
        for number, piece in enumerate(_SGR.split(text)):
            if number % 2:
                pen = _changed(pen, [int(code or 0) for code in piece.split(";")], plain)
            else:
                row += [(grapheme, pen) for grapheme in graphemes(piece)]
        rows.append(row)
    return rows


def draw(rows: list[list[Cell]], columns: int, plain: Pen) -> Image.Image:
    size = columns * CELL_WIDTH + 2 * MARGIN, len(rows) * CELL_HEIGHT + 2 * MARGIN
    picture = Image.new("RGB", size, plain.paper)
    canvas = ImageDraw.Draw(picture)
    for number, row in enumerate(rows):
        left, top = MARGIN, MARGIN + number * CELL_HEIGHT
        for text, pen in row:
            right, bottom = left + width(text) * CELL_WIDTH, top + CELL_HEIGHT - 1
            canvas.rectangle((left, top, right, bottom), pen.paper)
            braille = "\u2800" <= text <= "\u28ff"  # which the monospaced face lacks
            canvas.text((left, top), text, pen.ink, _font(pen.marks, mono=not braille))
            if "underline" in pen.marks:
                canvas.line((left, bottom - 1, right, bottom - 1), pen.ink)
            left = right
    return picture


def _changed(pen: Pen, codes: list[int], plain: Pen) -> Pen:
    while codes:
        match codes:
            case [38, 2, red, green, blue, *codes]:
                pen = replace(pen, ink=(red, green, blue))
            case [48, 2, red, green, blue, *codes]:
                pen = replace(pen, paper=(red, green, blue))
            case [39, *codes]:
                pen = replace(pen, ink=plain.ink)
            case [49, *codes]:
                pen = replace(pen, paper=plain.paper)
            case [0, *codes]:
                pen = plain
            case _:
                code = codes.pop(0)
                marks = {*pen.marks, _TURNS_ON.get(code, "")} - {"", _TURNS_OFF.get(code, "")}
                pen = replace(pen, marks=frozenset(marks))
    return pen


@functools.cache
def _font(marks: frozenset[str], mono: bool) -> ImageFont.FreeTypeFont:
    face = "Bold" * ("bold" in marks) + "Oblique" * ("italic" in marks)
    name = f"DejaVuSans{'Mono' * mono}-{face}".rstrip("-")
    return ImageFont.truetype(f"{name}.ttf", _FONT_PIXELS)
