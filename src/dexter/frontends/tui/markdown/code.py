"""Highlighting a code block as its lines arrive, at a cost that does not grow with the block."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dexter.frontends.tui.lines import Line, Span, line

if TYPE_CHECKING:
    from pygments.lexer import Lexer

LOOKAHEAD_LINES = 4
"""The newest lines stay live, since what follows can change how they are read."""
_MAX_CONTEXT_LINES = 60
_MAX_HIGHLIGHTED_CHARS = 1000
_PLAIN = "mdCodeBlock"
# The first prefix of a Pygments token's name that matches decides.
_ROLES = (
    ("Comment", "syntaxComment"),
    ("Keyword.Type", "syntaxType"),
    ("Keyword", "syntaxKeyword"),
    ("Operator.Word", "syntaxKeyword"),
    ("Operator", "syntaxOperator"),
    ("Punctuation", "syntaxPunctuation"),
    ("Literal.String", "syntaxString"),
    ("Literal.Number", "syntaxNumber"),
    ("Name.Function", "syntaxFunction"),
    ("Name.Decorator", "syntaxFunction"),
    ("Name.Tag", "syntaxFunction"),
    ("Name.Builtin", "syntaxType"),
    ("Name.Class", "syntaxType"),
    ("Name", "syntaxVariable"),
    ("Generic.Inserted", "toolDiffAdded"),
    ("Generic.Deleted", "toolDiffRemoved"),
    ("Generic", "muted"),
)
_SPANNING = ("syntaxString", "syntaxComment")


class CodeBlock:
    """Lines have no gutter and are not wrapped, so that they can be copied as they are."""

    def __init__(self, language: str) -> None:
        self._lexer = _lexer(language.lower())
        self._context: list[str] = []
        """Finished lines since the last one that ended outside a string or comment."""
        self._pending: list[str] = []

    def add(self, text: str) -> None:
        self._pending.append(text)

    def render(self, partial: str = "", final: bool = False) -> tuple[list[Line], list[Line]]:
        """The lines that are finished now, and those that are still live."""
        source = [*self._context, *self._pending, *filter(None, [partial])]
        rows, closed = self._highlight(source)
        start = len(self._context)
        end = start + max(0, len(self._pending) - (0 if final else LOOKAHEAD_LINES))
        anchor = max((n for n in closed if n <= end), default=0)
        self._context = source[anchor:end] if end - anchor <= _MAX_CONTEXT_LINES else []
        del self._pending[: end - start]
        return rows[start:end], rows[end:]

    def _highlight(self, source: Sequence[str]) -> tuple[list[Line], list[int]]:
        """The lines, and the numbers of those that start outside any string or comment."""
        if self._lexer is None or any(len(text) > _MAX_HIGHLIGHTED_CHARS for text in source):
            return [line((text, _PLAIN)) for text in source], list(range(len(source) + 1))
        rows: list[list[Span]] = [[]]
        closed = []
        for _, token, text in self._lexer.get_tokens_unprocessed("\n".join([*source, ""])):
            role = _role(token)
            for number, piece in enumerate(text.split("\n")):
                if number:
                    closed += [len(rows)] * (role not in _SPANNING)
                    rows.append([])
                rows[-1].append((piece, role))
        rows += [[]] * len(source)
        # Whatever a lexer does, the text shown is the source.
        checked = (
            spans if "".join(piece for piece, _ in spans) == text else [(text, _PLAIN)]
            for text, spans in zip(source, rows, strict=False)
        )
        return [line(*spans) for spans in checked], closed


@functools.lru_cache(maxsize=64)
def _lexer(language: str) -> "Lexer | None":
    if not language:
        return None
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language, startinline=True)
    except ClassNotFound:
        return None


@functools.cache
def _role(token: Any) -> str:
    name = ".".join(token)
    return next((role for prefix, role in _ROLES if name.startswith(prefix)), _PLAIN)
