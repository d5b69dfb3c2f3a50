"""Cutting a file into pieces: its definitions, and runs of lines for the rest."""

import pkgutil
import re
import time
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

import tree_sitter
from msgspec import Struct

from dexter.extensions.kit.trove.languages import Language, language_of
from dexter.extensions.kit.trove.words import IDENTIFIER, references, spaced
from dexter.system.text import one_line

MAX_PIECE_LINES = 40
MAX_DEPTH = 100
"""Of a definition in the syntax tree."""
MAX_CPU_SECONDS = 2.0
"""To find one file's definitions, which takes quadratic time in a long syntax error."""
_MAX_NAME_CHARS = 120
_CALLABLE = ("function", "member")
_TYPE_PARAMETERS = re.compile(r"(?<=\w)(<.+>|\[.+\])")
_PREAMBLE = re.compile(r"\s*(//|/\*|\*|#(?!\s*(include|define|if|else|endif))|@|template\b)")


class Piece(Struct, frozen=True, array_like=True):
    first: int
    last: int
    """Lines count from 1."""
    title: str
    """The definition that it is part of, after those that hold it: `Cart.total`."""
    defines: str
    """The name by which other code refers to the definition that starts here."""
    words: str
    references: str


class Batch(Struct, frozen=True):
    texts: dict[str, str]
    """By path."""


class _Definition(Struct, frozen=True):
    start: int
    stop: int
    """Rows, as in a slice."""
    end_byte: int
    kind: str
    title: str
    name: str


def parsed(batch: Batch) -> dict[str, list[Piece]]:
    return {path: cut(text, language_of(path)) for path, text in batch.texts.items()}


def cut(text: str, language: Language | None = None) -> list[Piece]:
    """Each line that is not blank is in one piece, that of its innermost definition."""
    lines = text.split("\n")
    owners: list[_Definition | None] = [None] * len(lines)
    for one in _definitions(text, lines, language) if language else ():
        owners[one.start : one.stop] = [one] * (one.stop - one.start)
    pieces: list[Piece] = []
    begun: set[_Definition | None] = set()
    for owner, run in groupby(range(len(lines)), owners.__getitem__):
        for rows in _windows([row for row in run if lines[row].strip()]):
            body = "\n".join(lines[rows[0] : rows[-1] + 1])
            title = owner.title if owner else ""
            defines = owner.name if owner and owner not in begun else ""
            begun.add(owner)
            named = " ".join(sorted(references(body)))
            pieces.append(Piece(rows[0] + 1, rows[-1] + 1, title, defines, spaced(body), named))
    return pieces


def _windows(rows: Sequence[int]) -> Iterator[Sequence[int]]:
    """Of about equal length."""
    count = -(-len(rows) // MAX_PIECE_LINES)
    return (rows[n * len(rows) // count : (n + 1) * len(rows) // count] for n in range(count))


def _definitions(text: str, lines: Sequence[str], language: Language) -> Iterator[_Definition]:
    """Outer ones first, each with the comments above it. A short function stays whole."""
    parser, query = _loaded(language)
    (cursor := tree_sitter.QueryCursor(query)).set_max_start_depth(MAX_DEPTH)
    root, deadline = parser.parse(text.encode()).root_node, time.process_time() + MAX_CPU_SECONDS
    matches = cursor.matches(root, progress_callback=lambda _: time.process_time() > deadline)
    found = [
        (captures[kind][0], kind, captures)
        for _, captures in matches
        for kind in captures.keys() - {"name", "owner"}
    ]
    around: list[_Definition] = []
    taken = 0
    for node, kind, captures in sorted(
        found, key=lambda one: (one[0].start_byte, -one[0].end_byte)
    ):
        while around and around[-1].end_byte <= node.start_byte:
            taken = max(taken, around.pop().stop)
        (start, _), (end, column) = node.start_point, node.end_point
        outer = around[-1] if around else None
        if outer and outer.kind in _CALLABLE and outer.stop - outer.start <= MAX_PIECE_LINES:
            continue
        while start > taken and _PREAMBLE.match(lines[start - 1]):
            start -= 1
        taken = max(taken, node.start_point[0] + 1)
        names = [outer.title] if outer else []
        names += (_text(owner) for owner in captures.get("owner", ()))
        name = _text(captures["name"][0])
        title = one_line(".".join([*names, name])[-_MAX_NAME_CHARS:])
        local = kind == "scope" or (outer.kind in _CALLABLE if outer else kind == "member")
        bare = "" if local else "".join(IDENTIFIER.findall(name)[-1:])
        stop = max(end + bool(column), start + 1)
        around.append(_Definition(start, stop, node.end_byte, kind, title, bare))
        yield around[-1]


def _text(node: tree_sitter.Node) -> str:
    """Without a pointer's star or type parameters."""
    text = (node.text or b"")[:_MAX_NAME_CHARS].decode(errors="ignore")
    return _TYPE_PARAMETERS.sub("", text).lstrip("*")


@cache
def _loaded(language: Language) -> tuple[tree_sitter.Parser, tree_sitter.Query]:
    grammar = tree_sitter.Language(pkgutil.resolve_name(language.grammar)())
    return tree_sitter.Parser(grammar), tree_sitter.Query(grammar, language.definitions)
