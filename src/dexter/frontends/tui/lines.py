"""Styled text, measured in terminal cells. Styles are names from the theme, never escape codes."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from dexter.system.text import printable, well_formed

TAB_CELLS = 4
Span = tuple[str, str]
"""Text, and its style: theme colours and attributes such as `bold`, separated by spaces."""
_SEPARATOR = (" · ", "dim")
_WORD = re.compile(r" +|[^ ]+")


class Line(Struct, frozen=True):
    """Build one with `line` or `wrap`, which make outside text harmless."""

    spans: tuple[Span, ...] = ()
    fill: str = ""
    """A theme colour for the background of the whole row."""

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.spans)


BLANK = Line()


def clean(text: str) -> str:
    """One row's worth of text, without anything that would move the cursor."""
    if text.isascii() and text.isprintable():
        return text
    text = printable(well_formed(text)).replace("\t", " " * TAB_CELLS)
    return text.replace("\n", " ").replace("\u2028", " ").replace("\u2029", " ")


def line(*spans: Span | str, fill: str = "") -> Line:
    styled = ((span, "") if isinstance(span, str) else span for span in spans)
    return Line(tuple((clean(text), style) for text, style in styled if text), fill)


def graphemes(text: str) -> Iterable[str]:
    if text.isascii():
        return text
    from wcwidth import iter_graphemes

    return iter_graphemes(text)


def is_simple(text: str) -> bool:
    """Whether every terminal gives each character one cell."""
    return bool(_ONE_CELL_EACH.fullmatch(text))


def width(text: str) -> int:
    """Of clean text."""
    return len(text) if is_simple(text) else sum(map(_cells, graphemes(text)))


# ASCII and the UI's own symbols, which spares a start the import of Unicode's tables.
_ONE_CELL_EACH = re.compile("[ -~·›…•●○✓✗↑↓←→\u2500-\u259f\u2800-\u28ff]*")


@functools.lru_cache(maxsize=8192)
def _cells(grapheme: str) -> int:
    from wcwidth import wcswidth

    return max(0, wcswidth(grapheme))


def split_at(text: str, cells: int) -> tuple[str, str]:
    """The longest start that fits, and the rest."""
    if _ONE_CELL_EACH.fullmatch(text, 0, cells + 1):
        return text[:cells], text[cells:]
    end = 0
    for grapheme in graphemes(text):
        if (cells := cells - _cells(grapheme)) < 0:
            break
        end += len(grapheme)
    return text[:end], text[end:]


def clip(row: Line, cells: int) -> Line:
    """The row if it fits, else its start and an ellipsis."""
    if not split_at(row.text, cells)[1]:
        return row
    kept: list[Span] = []
    room = max(0, cells - 1)
    for text, style in row.spans:
        start, rest = split_at(text, room)
        kept.append((start + "…" if rest else start, style))
        room -= width(start)
        if rest:
            break
    return Line(tuple(kept), row.fill)


def wrap(
    spans: Sequence[Span],
    cells: int,
    first: Sequence[Span] = (),
    later: Sequence[Span] = (),
    fill: str = "",
) -> list[Line]:
    """Break between words where possible. `first` and `later`, of one width, lead the rows."""
    indent = sum(width(text) for text, _ in first)
    if indent > cells // 2:  # the screen is too narrow to hang the text
        spans, first, later, indent = [*first, *spans], (), (), 0
    rows = _rows(line(*spans).spans, max(2, cells - indent))
    return [Line((*(later if n else first), *row), fill) for n, row in enumerate(rows)]


def paragraphs(text: str, style: str, cells: int, indent: str = "") -> list[Line]:
    """Plain text of any number of lines."""
    lead = [(indent, "")] if indent else []
    return [row for part in text.split("\n") for row in wrap([(part, style)], cells, lead, lead)]


def packed(parts: Sequence[Span], columns: int) -> list[Line]:
    """As many whole parts on a row as fit."""
    rows: list[list[Span]] = []
    used = columns
    for text, style in parts:
        cells = width(clean(text))
        if used + len(_SEPARATOR[0]) + cells > columns:
            rows.append([(text, style)])
            used = cells
        else:
            rows[-1] += [_SEPARATOR, (text, style)]
            used += len(_SEPARATOR[0]) + cells
    return [line(*row) for row in rows]


def fold(row: Line, cells: int) -> list[Line]:
    """Break where the terminal would, at the edge."""
    rows: list[list[Span]] = [[]]
    room = cells = max(2, cells)
    for text, style in row.spans:
        for piece in _pieces(text, room, cells):
            if width(piece) > room:
                rows.append([])
                room = cells
            rows[-1].append((piece, style))
            room -= width(piece)
    return [Line(tuple(spans), row.fill) for spans in rows]


def _pieces(text: str, first: int, cells: int) -> Iterator[str]:
    """Runs that fill `first` cells, and then `cells` each."""
    if text.isascii():
        yield text[:first]
        yield from (text[n : n + cells] for n in range(first, len(text), cells))
        return
    start = end = 0
    room = first
    for grapheme in graphemes(text):
        if _cells(grapheme) > room:
            yield text[start:end]
            start, room = end, cells
        room -= _cells(grapheme)
        end += len(grapheme)
    yield text[start:]


def _rows(spans: Sequence[Span], cells: int) -> Iterator[Sequence[Span]]:
    if not split_at("".join(text for text, _ in spans), cells)[1]:
        yield spans
        return
    row: list[Span] = []
    gap: list[Span] = []
    room = cells
    for word in _words(spans):
        if word[0][0].startswith(" "):
            gap = word
            continue
        size, gap_size = (sum(width(text) for text, _ in part) for part in (word, gap))
        if row and (gap_size >= room or (gap_size + size > room and size <= cells)):
            yield row
            row, gap, gap_size, room = [], [], 0, cells
        row += [*gap, *word]
        room -= gap_size + size
        gap = []
        if room < 0:  # a word longer than a row, or a script that has no spaces
            *whole, last = fold(Line(tuple(row)), cells)
            yield from (full.spans for full in whole)
            row, room = list(last.spans), cells - width(last.text)
    yield row


def _words(spans: Sequence[Span]) -> Iterator[list[Span]]:
    """Words and gaps. A word may change its style in the middle."""
    word: list[Span] = []
    for text, style in spans:
        for piece in _WORD.findall(text):
            if word and word[0][0].startswith(" ") != piece.startswith(" "):
                yield word
                word = []
            word.append((piece, style))
    if word:
        yield word
