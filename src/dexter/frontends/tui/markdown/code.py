"""Highlighting a code block as its lines arrive, at a cost that does not grow with the block."""

import functools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from dexter.frontends.tui.lines import Line, Span, line

if TYPE_CHECKING:
    from pygments.lexer import Lexer

BATCH_LINES = 8
"""Lines are finished so many at a time, so that colours do not depend on when frames fall."""
LOOKAHEAD_LINES = 2
_MAX_CONTEXT_LINES = 16
_MAX_HIGHLIGHTED_CHARS = 1000
_CLOSERS = "*/ -->"
"""Read after the last line, since many lexers know a comment only by its end."""
_ALIASES = {"yml": "yaml", "h": "c", "hpp": "cpp", "cc": "cpp", "mjs": "js", "jsonc": "json"}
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


class CodeBlock:
    """Lines have no gutter and are not wrapped, so that they can be copied as they are."""

    def __init__(self, language: str) -> None:
        self._lexer = _lexer(language.lower())
        self._context: list[str] = []
        """Finished lines that bring the lexer into the state for the next."""
        self._pending: list[str] = []

    def add(self, text: str) -> list[Line]:
        """Returns the lines that are finished by it."""
        self._pending.append(text)
        if len(self._pending) < BATCH_LINES + LOOKAHEAD_LINES:
            return []
        source, start = [*self._context, *self._pending], len(self._context)
        rows, closed = self._highlight(source)
        self._context = _context(source[: start + BATCH_LINES], closed)
        del self._pending[:BATCH_LINES]
        return rows[start : start + BATCH_LINES]

    def rest(self, partial: str = "", most_chars: int | None = None) -> list[Line]:
        """The lines that `add` has not returned."""
        texts = [text[:most_chars] for text in (*self._pending, *filter(None, [partial]))]
        return self._highlight([*self._context, *texts])[0][len(self._context) :]

    def _highlight(self, source: Sequence[str]) -> tuple[list[Line], list[int]]:
        """The lines, and the numbers of those that start outside any string or comment."""
        if self._lexer is None:
            return [line((text, _PLAIN)) for text in source], list(range(len(source) + 1))
        rows: list[list[Span]] = [[]]
        closed = [0]
        read = "\n".join([*map(_readable, source), _CLOSERS, ""])
        for _, token, text in self._lexer.get_tokens_unprocessed(read):
            role, spans_lines = _kind(token)
            for number, piece in enumerate(text.split("\n")):
                if number:
                    closed += [len(rows)] * (not spans_lines)
                    rows.append([])
                rows[-1].append((piece, role))
        rows += [[]] * len(source)
        # Whatever a lexer does, the text shown is the source.
        checked = (
            spans if "".join(piece for piece, _ in spans) == text else [(text, _PLAIN)]
            for text, spans in zip(source, rows, strict=False)
        )
        return [line(*spans) for spans in checked], closed


def highlighted(texts: Iterable[str], language: str) -> list[Line]:
    code = CodeBlock(language)
    return [row for text in texts for row in code.add(text)] + code.rest()


def _readable(text: str) -> str:
    return text if len(text) <= _MAX_HIGHLIGHTED_CHARS else ""


def _context(finished: Sequence[str], closed: Sequence[int]) -> list[str]:
    """From the line that opens the present definition or rule, if that is near; and in a long
    string or comment, the line that opens it."""
    starts, texts = [n for n in closed if n <= len(finished)], [*map(_readable, finished)]
    near = (n for n in starts if 0 < len(texts) - n <= _MAX_CONTEXT_LINES)
    kept = texts[max((n for n in near if texts[n][:1].strip()), default=starts[-1]) :]
    return kept if len(kept) <= _MAX_CONTEXT_LINES else kept[:1]


@functools.lru_cache(maxsize=64)
def _lexer(language: str) -> "Lexer | None":
    if not language:
        return None
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(_ALIASES.get(language, language), startinline=True)
    except ClassNotFound:
        return None


@functools.cache
def _kind(token: Any) -> tuple[str, bool]:
    """The token's colour, and whether it goes on after a line's end."""
    name = ".".join(token)
    role = next((role for prefix, role in _ROLES if name.startswith(prefix)), _PLAIN)
    return role, role in ("syntaxString", "syntaxComment") and name != "Comment.Single"
