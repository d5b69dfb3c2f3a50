"""Blocks, one source line at a time. A finished line is rendered once and never looked at again."""

import re

from dexter.frontends.tui.lines import BLANK, Line, Span, line, wrap
from dexter.frontends.tui.markdown.code import CodeBlock
from dexter.frontends.tui.markdown.inline import inline
from dexter.frontends.tui.markdown.table import Table, is_ruler

MAX_LIVE_CHARS = 4000
"""Only the end of a longer unfinished line is shown, until it is finished."""
_RULE_CELLS = 40
_FENCE = re.compile(r"([ \t]*)(`{3,}+(?!.*`)|~{3,}+)\s*([\w+#.-]*).*")
_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_RULE = re.compile(r" {0,3}([-*_=])(?: *\1){2,}+\s*")
_QUOTE = re.compile(r" {0,3}((?:> ?){1,8})")
_ITEM = re.compile(r"(\s*+)(?:[-*+•]|(\d{1,9}[.)]))\s+(?:\[([ xX])\]\s+)?")


class MarkdownStream:
    def __init__(self, style: str = "") -> None:
        self._style = style
        self._unread: list[str] = []
        self._held: str | None = None
        """A line that is a table's heading if a ruler follows."""
        self._table: Table | None = None
        self._code: CodeBlock | None = None
        self._fence = ""
        self._fence_indent = 0
        self._started = self._gap = False

    def feed(self, text: str) -> None:
        self._unread.append(text)

    def render(self, columns: int, final: bool = False) -> tuple[list[Line], list[Line]]:
        """The lines that have been finished since the last call, and those that are still live."""
        *whole, partial = "".join(self._unread).split("\n")
        if final and partial:
            whole, partial = [*whole, partial], ""
        self._unread = [partial]
        done = [row for text in whole for row in self._take(text.rstrip("\r"), columns)]
        if final:
            return [*done, *self._close(columns)], []
        partial = partial[-MAX_LIVE_CHARS:]
        live: list[Line] = []
        if self._code:
            more, live = self._code.render(partial[self._indent_of(partial) :])
        elif self._table:
            more, live = self._table.render(columns)
        else:
            more = []
            for text in filter(None, [self._held, partial]):
                live += self._prose(text, columns)
        return done + more, [BLANK] * (self._gap and bool(live)) + live

    def _take(self, text: str, columns: int) -> list[Line]:
        if self._code:
            if text.strip().startswith(self._fence) and not text.strip().strip(self._fence[0]):
                return self._close(columns)
            self._code.add(text[self._indent_of(text) :])
            return []
        if self._table and "|" in text:
            self._table.add(text)
            return []
        if self._held is not None and is_ruler(text, self._held):
            self._table, self._held = Table(self._held, text), None
            return self._spaced([])
        done = self._close(columns)
        if not text.strip():
            self._gap = self._started
        elif fence := _FENCE.fullmatch(text):
            self._fence_indent, self._fence, self._code = (
                len(fence[1]),
                fence[2],
                CodeBlock(fence[3]),
            )
            done += self._spaced([line((text.strip(), "mdCodeBlockBorder"))])
        elif "|" in text:
            self._held = text
        else:
            done += self._spaced(self._prose(text, columns))
        return done

    def _close(self, columns: int) -> list[Line]:
        code, table, held = self._code, self._table, self._held
        self._code = self._table = self._held = None
        if code:
            return [*code.render(final=True)[0], line((self._fence, "mdCodeBlockBorder"))]
        if table:
            return table.render(columns, final=True)[0]
        return [] if held is None else self._spaced(self._prose(held, columns))

    def _spaced(self, rows: list[Line]) -> list[Line]:
        """Blank lines count as one, and only between blocks."""
        gap, self._gap, self._started = self._gap, False, True
        return [BLANK] * gap + rows

    def _indent_of(self, text: str) -> int:
        return min(self._fence_indent, len(text) - len(text.lstrip(" \t")))

    def _prose(self, text: str, columns: int) -> list[Line]:
        style = self._style
        lead: list[Span] = []
        if quote := _QUOTE.match(text):
            lead, text = [("│ " * quote[1].count(">"), "mdQuoteBorder")], text[quote.end() :]
            style = f"{style} mdQuote"
        if heading := _HEADING.fullmatch(text):
            marks = "mdHeading bold" + " underline" * (heading[1] == "#")
            return wrap(inline(heading[2].rstrip(), f"{style} {marks}"), columns, lead, lead)
        if _RULE.fullmatch(text):
            return [line(("─" * min(columns, _RULE_CELLS), "mdHr"))]
        if item := _ITEM.match(text):
            mark = item[2] or {None: "•", " ": "○"}.get(item[3], "✓")
            indent, text = f"{item[1].expandtabs(4)}{mark} ", text[item.end() :]
        else:
            body = text.lstrip(" \t")
            indent, text = text[: len(text) - len(body)].expandtabs(4), body
        first = [*lead, (indent, "mdListBullet")]
        return wrap(inline(text, style), columns, first, [*lead, (" " * len(indent), "")])


def render_markdown(text: str, columns: int, style: str = "") -> list[Line]:
    stream = MarkdownStream(style)
    stream.feed(text)
    return stream.render(columns, final=True)[0]
