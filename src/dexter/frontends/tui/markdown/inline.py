"""Emphasis, code and links within one line."""

import functools
import re
from typing import TYPE_CHECKING

from dexter.frontends.tui.lines import Span

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_PARSED_CHARS = 10_000
"""A longer line is data, not prose, and is shown as it is."""
_MARKUP = re.compile(r"[*`~\[\\]|(?<!\w)_|<https?:|&#?\w+;")
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "mdLink underline"}


@functools.cache
def parser() -> "MarkdownIt":
    """HTML in the source stays text, and an image is only a link."""
    from markdown_it import MarkdownIt

    rules = ["emphasis", "backticks", "strikethrough", "link", "autolink", "escape", "entity"]

    class Verbatim(MarkdownIt):
        """A link's target is only shown, so it needs no encoding."""

        def normalizeLink(self, url: str) -> str:
            return url

        def normalizeLinkText(self, link: str) -> str:
            return link

    return Verbatim("zero").enable(rules)


def inline(text: str, base: str = "") -> list[Span]:
    if len(text) > MAX_PARSED_CHARS or not _MARKUP.search(text):
        return [(text, base)]
    spans: list[Span] = []
    styles, target, link_start = [base], "", 0
    for token in parser().parseInline(text)[0].children or ():
        kind, _, edge = token.type.partition("_")
        if token.markup == "__":  # far more often `__init__` than emphasis
            spans.append((token.markup, " ".join(styles)))
        elif edge == "open":
            styles.append(_STYLES[kind])
            if kind == "link":
                target, link_start = str(token.attrs["href"]), len(spans)
        elif edge == "close":
            styles.pop()
            if kind == "link" and target != "".join(text for text, _ in spans[link_start:]):
                spans.append((f" ({target})", "mdLinkUrl"))
        else:
            spans.append((token.content, " ".join([*styles, "mdCode" * (kind == "code")])))
    return spans
