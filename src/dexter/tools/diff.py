"""The unified diff of a change, for people to look at."""

import itertools
import re

from dexter.tools.replacement import split_lines

CONTEXT_LINES = 3
MAX_DIFF_LINES = 400
_MAX_COMPARED_LINES = 4000
_MAX_LINE_CHARS = 1000
_HUNK_START = re.compile(r"(?<=[-+])\d+")


def first_changed_line(before: str, after: str) -> int:
    return _common(split_lines(before), split_lines(after)) + 1


def unified(before: str, after: str) -> str:
    """Hunks without file headers. Comparing is quadratic at worst, so it covers only the part
    that differs, up to a limit."""
    import difflib

    old, new = split_lines(before), split_lines(after)
    start = max(0, _common(old, new) - CONTEXT_LINES)
    old, new = old[start:], new[start:]
    tail = max(0, _common(old[::-1], new[::-1]) - CONTEXT_LINES)
    old, new = old[: len(old) - tail], new[: len(new) - tail]
    lines = difflib.unified_diff(
        old[:_MAX_COMPARED_LINES], new[:_MAX_COMPARED_LINES], n=CONTEXT_LINES
    )
    shown = [
        _HUNK_START.sub(lambda found: str(int(found[0]) + start), line)
        if line.startswith("@@")
        else line[:_MAX_LINE_CHARS]
        for line in itertools.islice(lines, 2, MAX_DIFF_LINES + 3)
    ]
    if len(shown) > MAX_DIFF_LINES or max(len(old), len(new)) > _MAX_COMPARED_LINES:
        shown[MAX_DIFF_LINES:] = ["[… the diff is cut here]"]
    return "\n".join(line.rstrip("\r\n") for line in shown)


def _common(old: list[str], new: list[str]) -> int:
    pairs = zip(old, new, strict=False)
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
