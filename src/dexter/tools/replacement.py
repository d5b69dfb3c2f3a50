"""Applying a list of replacements to a text: all of them or none."""

import itertools
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from dexter.agent.tool import ToolError
from dexter.system.patterns import lazy
from dexter.tools.matching import Matcher, Span, nearest_region

_LINE = lazy(r"[^\n]*\n|[^\n]+")
UNDECODED = lazy("[\udc80-\udcff]")


class Change(NamedTuple):
    start: int
    end: int
    text: str


def split_lines(text: str) -> list[str]:
    """Lines with their endings. Only a line feed ends one, as for grep and compilers."""
    return _LINE.findall(text)


def changes_for(text: str, edits: Sequence[tuple[str, str]]) -> list[Change]:
    """What replaces each old text, in the order of the file. Raises `ToolError`."""
    matcher = Matcher(text)
    located = []
    for number, (old, new) in enumerate(edits):
        label = f"edits[{number}].oldText" if len(edits) > 1 else "oldText"
        old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
        located.append((_locate(text, matcher, label, old, new), number, old, new))
    located.sort()
    for (first, a, *_), (second, b, *_) in itertools.pairwise(located):
        if second[0] < first[1]:
            line = _line_at(text, second[0])
            raise ToolError(
                f"edits[{a}] and edits[{b}] overlap at line {line}; make them one edit."
            )
    return [
        Change(start, end, _fitted(text[start:end], old, new, _local_ending(text, start)))
        for (start, end), _, old, new in located
    ]


def spliced(text: str, changes: Sequence[Change], start: int = 0, end: int | None = None) -> str:
    """`text[start:end]` after the changes, which lie within it."""
    pieces = []
    for change in changes:
        pieces += [text[start : change.start], change.text]
        start = change.end
    return "".join([*pieces, text[start:end]])


def require_no_lost_bytes(before: str, after: str) -> None:
    """`read` shows a byte that is not UTF-8 as U+FFFD. Writing that back would destroy the byte."""
    if "\ufffd" in after and UNDECODED.search(before):
        raise ToolError(
            "Not changed: the file is not UTF-8, and this would overwrite the characters shown "
            "as \ufffd. Use edit on the text around them."
        )


def _locate(text: str, matcher: Matcher, label: str, old: str, new: str) -> Span:
    if not old:
        raise ToolError(f"{label} is empty. To add text, include a neighbouring line.")
    spans = matcher.find(old)
    if not spans and old.endswith("\n") and old.strip() and not text.endswith("\n"):
        # The model cannot see that the last line has no line break.
        spans = [span for span in matcher.find(old[:-1]) if span[1] == len(text)]
    if not spans:
        region = nearest_region(text, old)
        hint = (
            f" The nearest text (· is a space, → a tab):\n{region}" if region else " Read the file."
        )
        raise ToolError(f"{label} was not found.{hint}")
    if len(spans) > 1:
        lines = ", ".join(str(_line_at(text, start)) for start, _ in spans)
        raise ToolError(f"{label} matches at lines {lines}. Include more text to make it unique.")
    if old == new:
        raise ToolError(f"{label} at line {_line_at(text, spans[0][0])} equals its newText.")
    return spans[0]


def _fitted(found: str, old: str, new: str, ending: str) -> str:
    """The new text, in which each line that the model left alone keeps its real bytes."""
    real: defaultdict[str, deque[str]] = defaultdict(deque)
    for written, actual in zip(split_lines(old), split_lines(found), strict=False):
        real[written.removesuffix("\n")].append(actual)
    if old.endswith("\n") and not found.endswith("\n"):
        new = new.removesuffix("\n")
    lines, fresh = [], []
    for line in split_lines(new):
        if not real[body := line.removesuffix("\n")]:
            fresh.append(body)
            lines.append(line.replace("\n", ending))
        elif (actual := real[body].popleft()).endswith("\n"):
            lines.append(actual if line != body else actual[:-1].removesuffix("\r"))
        else:
            lines.append(actual + ending * (line != body))
    require_no_lost_bytes(found, "".join(fresh))
    return "".join(lines)


def _local_ending(text: str, at: int) -> str:
    newline = text.find("\n", at)
    if newline < 0:
        newline = text.rfind("\n")
    return "\r\n" if newline > 0 and text[newline - 1] == "\r" else "\n"


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
