"""The answer to a question: excerpts of the best files, then the places of further matches."""

from collections.abc import Callable, Sequence
from functools import cache

from dexter.extensions.kit.trove.checkout import Checkout
from dexter.extensions.kit.trove.index import Passage
from dexter.extensions.kit.trove.ranking import Hit
from dexter.extensions.kit.trove.room import Room
from dexter.tools.grep import MAX_LINE_CHARS

MAX_LISTED_FILES = 20
_BYTES_A_FILE = 2400
_MIN_FILES = 3
_PASSAGES_A_FILE = 3
_REST = "For more, read a file from its first line shown, raise the budget or ask in other words."


def excerpts(
    hits: Sequence[Hit], checkout: Checkout, room: Room, mask: Callable[[str], str]
) -> str:
    """Each of the best files gets one excerpt before any gets a second."""
    lines_of = cache(lambda path: checkout.text(path).split("\n"))

    def place(passage: Passage, last: int) -> str:
        return f"{checkout.shown(passage.path)}:{passage.first}-{last} {passage.title}".rstrip()

    @cache
    def block(passage: Passage, count: int) -> str:
        """Masked before it is cut, since half a secret would not be known."""
        whole = mask("\n".join(lines_of(passage.path)[passage.first - 1 : passage.last]))
        lines = [_shortened(line) for line in whole.split("\n")[:count]]
        last = min(passage.first + count - 1, passage.last)
        more = [f"[… to line {passage.last}]"] * (last < passage.last)
        return "\n".join([f"== {place(passage, last)}", *lines, *more])

    def text(shown: dict[Passage, int], listed: int) -> str:
        """`shown` has the number of lines for each passage."""
        blocks, others = [], []
        for hit in hits[:listed]:
            own = sorted(shown.keys() & hit.passages[:_PASSAGES_A_FILE], key=lambda p: p.first)
            blocks += [block(passage, shown[passage]) for passage in own]
            others += [] if own else [place(hit.passages[0], hit.passages[0].last)]
        return "\n\n".join([*blocks, *["\n".join(["== Also", *others])] * bool(others)])

    def fits(shown: dict[Passage, int], listed: int) -> bool:
        return room.holds(text(shown, listed), _REST)

    excerpted = hits[: max(room.max_bytes // _BYTES_A_FILE, _MIN_FILES)]
    wanted = min(len(hits), max(min(2 * len(excerpted), MAX_LISTED_FILES), len(excerpted)))
    listed = room.most(wanted, lambda count: fits({}, count))
    shown: dict[Passage, int] = {}

    def add(passage: Passage) -> None:
        length = passage.last - passage.first + 1
        if count := room.most(length, lambda count: fits(shown | {passage: count}, listed)):
            shown[passage] = count

    for turn in range(_PASSAGES_A_FILE):
        for hit in excerpted[:listed]:
            for passage in hit.passages[turn : turn + 1]:
                add(passage)
    return room.framed(text(shown, listed), _REST)


def _shortened(line: str) -> str:
    return line if len(line) <= MAX_LINE_CHARS else line[:MAX_LINE_CHARS] + "…"
