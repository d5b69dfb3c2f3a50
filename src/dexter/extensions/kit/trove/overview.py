"""The map of a repository: its folders, and the symbols to which most other files refer."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import PurePosixPath

from dexter.extensions.kit.trove.checkout import Checkout
from dexter.extensions.kit.trove.index import Index, Passage
from dexter.extensions.kit.trove.kinds import Kind, kind_of
from dexter.extensions.kit.trove.languages import language_of
from dexter.extensions.kit.trove.room import Room
from dexter.system.text import listed
from dexter.system.units import plural

MAX_SYMBOLS_A_FILE = 8
_LAYOUT_PARTS = 3
"""The layout gets one of so many parts of the room."""
_BYTES_A_TOP_FILE = 600
_REST = "For more, ask a question, raise the budget or list a folder."


def overview(index: Index, checkout: Checkout, room: Room, allows: Callable[[str], bool]) -> str:
    allows = cache(allows)
    passages = [passage for passage in index.every_passage() if allows(passage.path)]
    if not passages:
        return f"There is no text file here that may be read. {room.notice}".strip()
    lengths = {passage.path: passage.last for passage in passages}
    layout, symbols = _layout(lengths, checkout, room), _most_used(passages)

    def text(count: int) -> str:
        by_file = defaultdict(list)
        for one in symbols[:count]:
            by_file[one.path].append(f"{one.title}:{one.first}")
        lines = [f"{checkout.shown(path)}: {', '.join(own)}" for path, own in by_file.items()]
        heading = ["", "== Symbols with their lines, the most referenced first"] * bool(lines)
        return "\n".join([layout, *heading, *lines])

    count = room.most(len(symbols), lambda count: room.holds(text(count), _REST))
    return room.framed(text(count), _REST)


def _layout(lengths: dict[str, int], checkout: Checkout, room: Room) -> str:
    """The folders at the top, then the largest of the others, with vendored ones last."""
    lines: Counter[str] = Counter()
    suffixes: dict[str, Counter[str]] = defaultdict(Counter)
    for name, length in lengths.items():
        path = PurePosixPath(name)
        for folder in map(str, path.parents):
            lines[folder] += length
            suffixes[folder][path.suffix or path.name] += 1

    def line(folder: str) -> str:
        kinds = suffixes[folder]
        size = f"{plural(kinds.total(), 'file')}, {plural(lines[folder], 'line')}"
        return f"{checkout.shown(folder)}/ {size} ({kinds.most_common(1)[0][0]})"

    def text(count: int) -> str:
        shown = sorted(folders[:count], key=lambda folder: PurePosixPath(folder).parts)
        more = [f"and {len(folders) - count:,} more folders"] * (count < len(folders))
        return "\n".join(["== Layout", *map(line, shown), *more, *top])

    def rank(folder: str) -> tuple[bool, bool, int, str]:
        return "/" in folder, kind_of(folder) is Kind.BORROWED, -lines[folder], folder

    folders = sorted(lines, key=rank)
    names = sorted((name for name in lengths if "/" not in name), key=lambda n: (n[0] == ".", n))
    most = room.max_bytes // _BYTES_A_TOP_FILE
    top = [f"At the top: {listed(names, most)}"] if names and most else []
    share = room.max_bytes // _LAYOUT_PARTS
    return text(room.most(min(len(folders), share), lambda n: len(text(n).encode()) <= share))


def _most_used(passages: Sequence[Passage]) -> list[Passage]:
    """Names are not resolved, so files that define the same one share its references, and methods,
    whose names recur most, are left out."""
    family = cache(lambda path: one.family if (one := language_of(path)) else "")
    users: dict[str, set[str]] = defaultdict(set)
    for passage in passages:
        if family(passage.path):
            users[passage.path].update(passage.references.split())
    uses: dict[str, Counter[str]] = defaultdict(Counter)
    for path, names in users.items():
        uses[family(path)].update(names)
    defined = {
        (p.path, p.defines): p for p in reversed(passages) if p.defines and "." not in p.title
    }
    definers = Counter(
        (family(path), name) for path, name in {(p.path, p.defines) for p in passages}
    )

    def rank(one: Passage) -> tuple[bool, float, str, int]:
        others = uses[family(one.path)][one.defines] - (one.defines in users[one.path])
        score = others / definers[family(one.path), one.defines]
        return kind_of(one.path) is not Kind.SOURCE, -score, one.path, one.first

    return list(_few_of_each(sorted(defined.values(), key=rank)))


def _few_of_each(symbols: Iterable[Passage]) -> Iterable[Passage]:
    taken: Counter[str] = Counter()
    for one in symbols:
        taken[one.path] += 1
        if taken[one.path] <= MAX_SYMBOLS_A_FILE:
            yield one
