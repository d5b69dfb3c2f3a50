"""One source line of prose: a heading, a quotation, a list item or a paragraph."""

import re

from dexter.frontends.tui.lines import Line, Span, width, wrap
from dexter.frontends.tui.markdown.inline import inline

MAX_OPEN_MARKUP_CHARS = 1500
"""A `*` or `[` that is still open after so much text is taken to be no markup."""
_HEADING = re.compile(r" {0,3}(#{1,6}) +")
_QUOTE = re.compile(r" {0,3}((?:> ?){1,8})")
_ITEM = re.compile(r"([ \t]*+)(?:[-*+•]|([0-9]{1,9}[.)]))[ \t]+(?:\[([ xX])\] +)?")
_BOXES = {" ": "○", "x": "✓", "X": "✓"}
_MAY_OPEN = re.compile(r"`|[*~]\S|(?<!\w)_\S|\[[^\[\]]*+\Z|\]\(")


class Paragraph:
    """It reads the marks that start the line. `body` is what follows them."""

    def __init__(self, text: str, style: str) -> None:
        lead: list[Span] = []
        if quote := _QUOTE.match(text):
            lead, text = [("│ " * quote[1].count(">"), "mdQuoteBorder")], text[quote.end() :]
            style = f"{style} mdQuote"
        if heading := _HEADING.match(text):
            style = f"{style} mdHeading bold" + " underline" * (heading[1] == "#")
            indent, self.body = "", text[heading.end() :]
        elif item := _ITEM.match(text):
            mark = " ".join(filter(None, [item[2], _BOXES.get(item[3])])) or "•"
            indent, self.body = f"{item[1].expandtabs(4)}{mark} ", text[item.end() :]
        else:
            self.body = text.lstrip(" \t")
            indent = text.removesuffix(self.body).expandtabs(4)
        self._style = style
        self._first, self._later = (
            [*lead, (indent, "mdListBullet")],
            [*lead, (" " * len(indent), "")],
        )
        self._last_row: tuple[Span, ...] = ()

    def rows(self, text: str, columns: int) -> list[Line]:
        """What is not yet settled, if `text` is the rest of the body."""
        spans = [*self._last_row, *inline(text, self._style)]
        return wrap(spans, columns, self._first, self._later)

    def settle(self, text: str, columns: int) -> tuple[list[Line], str] | None:
        """The rows that nothing after `text` can change, and the text that is left."""
        start = text.rpartition(" ")[0].rstrip(" ")
        plain = "".join(part for part, style in inline(start) if "mdCode" not in style)
        if _MAY_OPEN.search(plain) and len(start) < MAX_OPEN_MARKUP_CHARS:
            return None
        *rows, last = self.rows(start, columns)
        if not rows or sum(width(part) for part, _ in self._first) > columns // 2:
            return None
        self._first, self._last_row = self._later, last.spans[len(self._later) :]
        return rows, text[len(start) :]
