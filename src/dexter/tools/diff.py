"""The unified diff of an edit, for people to look at."""

import itertools
from collections.abc import Iterator, Sequence

from dexter.system.patterns import lazy
from dexter.tools.replacement import Change, spliced, split_lines

CONTEXT_LINES = 3
MAX_DIFF_LINES = 400
_MAX_COMPARED_LINES = 1000
_MAX_LINE_CHARS = 1000
_HUNK_START = lazy(r"([-+])(\d+)")
_CUT = "[… the diff is cut here]"


def first_changed_line(before: str, changes: Sequence[Change]) -> int:
    start, end, text = next(c for c in changes if before[c.start : c.end] != c.text)
    pairs = zip(split_lines(before[start:end]), split_lines(text), strict=False)
    same = itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)
    return before.count("\n", 0, start) + sum(old.endswith("\n") for old, _ in same) + 1


def unified(before: str, changes: Sequence[Change]) -> str:
    """Hunks without file headers."""
    lines = list(itertools.islice(_lines(before, changes), MAX_DIFF_LINES + 1))
    if len(lines) > MAX_DIFF_LINES:
        lines[MAX_DIFF_LINES] = _CUT
    return "\n".join(lines)


def _lines(before: str, changes: Sequence[Change]) -> Iterator[str]:
    """Comparing is quadratic at worst, so it covers only the lines around each change."""
    import difflib

    above = {"-": 0, "+": 0}
    done = 0
    for start, end, group in _regions(before, changes):
        skipped = before.count("\n", done, start)
        above = {side: count + skipped for side, count in above.items()}
        old, new = split_lines(before[start:end]), split_lines(spliced(before, group, start, end))
        if min(len(old), len(new)) > _MAX_COMPARED_LINES:
            yield _CUT
            return
        for line in itertools.islice(difflib.unified_diff(old, new, n=CONTEXT_LINES), 2, None):
            if line.startswith("@@"):
                line = _renumbered(line, above)
            yield line[:_MAX_LINE_CHARS].rstrip("\r\n")
        above, done = {"-": above["-"] + len(old), "+": above["+"] + len(new)}, end


def _renumbered(header: str, above: dict[str, int]) -> str:
    return _HUNK_START.sub(lambda found: f"{found[1]}{int(found[2]) + above[found[1]]}", header)


def _regions(text: str, changes: Sequence[Change]) -> list[tuple[int, int, list[Change]]]:
    """Spans of whole lines that do not overlap, each with its changes and their context."""
    regions: list[tuple[int, int, list[Change]]] = []
    for change in changes:
        start, end = change.start, change.end
        group: list[Change] = []
        for _ in range(CONTEXT_LINES + 1):
            start = text.rfind("\n", 0, max(start, 0))
            end = text.find("\n", end) + 1 or len(text)
        start += 1
        if regions and start < regions[-1][1]:
            start, _, group = regions.pop()
        group.append(change)
        regions.append((start, end, group))
    return regions
