"""What the reader of each format gives."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

ENCRYPTED = "it is encrypted; save a copy without the password"
EQUATION = "(An equation, which is not read.)"


class Document(Struct, frozen=True):
    kind: str
    """With its article: `a PDF`."""
    part: Callable[[int], Iterable[str]]
    """The Markdown of a page, counted from 1, in pieces of whole lines without the last line
    feed. A piece is made only when it is asked for."""
    unit: str = ""
    """What its pages are called. A document without one has a single page."""
    count: int = 1
    sheets: Sequence[str] = ()
    hidden: frozenset[int] = frozenset()
