"""Blocks, one source line at a time. A finished line is rendered once and never looked at again."""

import re

from dexter.frontends.tui.lines import BLANK, Line, line
from dexter.frontends.tui.markdown.code import CodeBlock
from dexter.frontends.tui.markdown.paragraph import Paragraph
from dexter.frontends.tui.markdown.table import Table, is_ruler
from dexter.system.text import printable

MAX_LIVE_CHARS = 4000
"""Only so much of a longer line is shown until it is finished."""
MAX_LIVE_ROWS = 3
_RULE_CELLS = 40
_CODE_INDENT = 4
_FENCE = re.compile(
    r"(?P<quote>(?: {0,3}> ?){0,8}+)(?P<indent>[ \t]*+(?P<item>(?:[-*+]|[0-9]{1,9}[.)]) ++)?)"
    r"(?P<marks>`{3,}+(?!.*`)|~{3,}+)\s*(?P<language>[\w+#.-]*).*"
)
_RULE = re.compile(r" {0,3}([-*_=])(?: *\1){2,}+\s*")


class _Fenced:
    """A code block, without the marks of the list or quotation that holds it."""

    def __init__(self, opening: re.Match[str]) -> None:
        self.code = CodeBlock(opening["language"])
        self.marks = opening["marks"]
        self._quote = re.compile(rf"(?: {{0,3}}> ?){{{opening['quote'].count('>')}}}")
        self._indent = len(opening["indent"])

    def inside(self, text: str) -> str | None:
        """None if the line has left the quotation."""
        if not (quote := self._quote.match(text)):
            return None
        text = text[quote.end() :]
        return text[min(self._indent, _indent_of(text)) :]

    def ends_at(self, code: str) -> bool:
        marks = code.strip()
        closes = marks.startswith(self.marks) and not marks.strip(self.marks[0])
        return closes and _indent_of(code.expandtabs(_CODE_INDENT)) < _CODE_INDENT


class MarkdownStream:
    """The finished lines are the same however the text is divided."""

    def __init__(self, style: str = "") -> None:
        self._style = style
        self._unread: list[str] = []
        self._partial: list[str] = []
        self._tail = ""
        """The end of the unfinished line."""
        self._held: str | None = None
        """A line that is a table's heading if a ruler follows."""
        self._begun: Paragraph | None = None
        """The unfinished line, once its first rows are finished."""
        self._table: Table | None = None
        self._fenced: _Fenced | None = None
        self._started = self._gap = False

    def feed(self, text: str) -> None:
        self._unread.append(text)

    def render(self, columns: int, final: bool = False) -> tuple[list[Line], list[Line]]:
        """The lines that have been finished since the last call, and those that are still live."""
        whole = self._whole_lines(final)
        done = [row for text in whole for row in self._take(printable(text), columns)]
        if final:
            return [*done, *self._close(columns)], []
        partial = printable(self._tail)
        if fenced := self._fenced:
            live = fenced.code.rest(fenced.inside(partial) or "", MAX_LIVE_CHARS)
        elif self._table:
            live = self._table.rest(columns)
        elif len(live := self._live_prose(columns)) > MAX_LIVE_ROWS:
            done += self._settle(columns)
            live = self._live_prose(columns)
        return done, [BLANK] * (self._gap and bool(live)) + live

    def _whole_lines(self, final: bool) -> list[str]:
        *whole, rest = "".join(self._unread).split("\n")
        self._unread = []
        if whole:
            whole[0] = "".join([*self._partial, whole[0]])
            self._partial, self._tail = [], ""
        self._partial += filter(None, [rest])
        self._tail = (self._tail + rest)[-MAX_LIVE_CHARS:]
        if final and self._partial:
            whole.append("".join(self._partial))
            self._partial, self._tail = [], ""
        return whole

    def _take(self, text: str, columns: int) -> list[Line]:
        if begun := self._begun:
            self._begun = None
            return begun.rows(text, columns)
        if (fenced := self._fenced) and (code := fenced.inside(text)) is not None:
            return self._close(columns) if fenced.ends_at(code) else fenced.code.add(code)
        if self._table and "|" in text:
            return self._table.add(text, columns)
        if self._held is not None and is_ruler(text, self._held):
            self._table, self._held = Table(self._held, text), None
            return self._spaced([])
        done = self._close(columns)
        if not text.strip():
            self._gap = self._started
        elif fence := _FENCE.fullmatch(text):
            self._fenced = _Fenced(fence)
            item = self._prose(fence["indent"], columns) if fence["item"] else []
            opening = line((text[fence.start("marks") :].rstrip(), "mdCodeBlockBorder"))
            done += self._spaced([*item, opening])
        elif "|" in text and len(text) <= MAX_LIVE_CHARS:
            self._held = text
        else:
            done += self._spaced(self._prose(text, columns))
        return done

    def _close(self, columns: int) -> list[Line]:
        fenced, table, held = self._fenced, self._table, self._held
        self._fenced = self._table = self._held = None
        if fenced:
            return [*fenced.code.rest(), line((fenced.marks, "mdCodeBlockBorder"))]
        if table:
            return table.rest(columns)
        return [] if held is None else self._spaced(self._prose(held, columns))

    def _spaced(self, rows: list[Line]) -> list[Line]:
        """Blank lines count as one, and only between blocks."""
        gap, self._gap, self._started = self._gap, False, True
        return [BLANK] * gap + rows

    def _prose(self, text: str, columns: int) -> list[Line]:
        if _RULE.fullmatch(text):
            return [line(("─" * min(columns, _RULE_CELLS), "mdHr"))]
        paragraph = Paragraph(text, self._style)
        return paragraph.rows(paragraph.body, columns)

    def _live_prose(self, columns: int) -> list[Line]:
        partial = printable(self._tail)
        if self._begun:
            return self._begun.rows(partial, columns)
        texts = filter(None, [self._held, partial])
        return [row for text in texts for row in self._prose(text, columns)]

    def _settle(self, columns: int) -> list[Line]:
        """Finish the first rows of a long line, or it would outgrow the screen while live."""
        if " " not in self._tail:
            return []
        text = "".join(self._partial)
        if not self._begun and len(text) <= MAX_LIVE_CHARS and "|" in text:
            return []  # it may be a table's heading
        paragraph = self._begun or Paragraph(printable(text), self._style)
        body = printable(text) if self._begun else paragraph.body
        if not (settled := paragraph.settle(body, columns)):
            return []
        rows, rest = settled
        if not self._begun:
            rows = self._close(columns) + self._spaced(rows)
        self._begun, self._partial, self._tail = paragraph, [rest], rest[-MAX_LIVE_CHARS:]
        return rows


def _indent_of(text: str) -> int:
    return len(text) - len(text.lstrip(" \t"))


def render_markdown(text: str, columns: int, style: str = "") -> list[Line]:
    stream = MarkdownStream(style)
    stream.feed(text)
    return stream.render(columns, final=True)[0]
