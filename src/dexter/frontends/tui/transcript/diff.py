"""A unified diff in colour, with line numbers and the changed part of a line marked."""

import itertools
import re

from dexter.frontends.tui.lines import Line, Span, fold, line

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_STYLES = {"+": "toolDiffAdded", "-": "toolDiffRemoved"}
_TINTS = {"toolDiffAdded": "toolSuccessBg", "toolDiffRemoved": "toolErrorBg"}


def diff_rows(diff: str, columns: int) -> list[Line]:
    """Long lines are folded, since the change may lie at their end."""
    texts = diff.split("\n")
    numbered = bool(_HUNK.match(diff))  # pi's diffs bring numbers of their own
    last = max((int(found[2]) for found in map(_HUNK.match, texts) if found), default=0)
    digits = len(str(last + len(texts)))
    rows: list[Line] = []
    old = new = 0
    for text, partner in zip(texts, _partners(texts), strict=True):
        style = _STYLES.get(text[:1], "toolDiffContext")
        if hunk := _HUNK.match(text):
            old, new = int(hunk[1]), int(hunk[2])
            rows += [line((f"{'…':>{digits}}", "dim"))] * bool(rows)
        elif numbered and text[:1] in "+- ":
            number = f"{old if text[:1] == '-' else new:>{digits}} "
            lead = [(number, "dim"), (f"{text[:1] or ' '} ", style)]
            for part in fold(line(*_marked(text[1:], partner, style)), columns - digits - 3):
                rows.append(line(*lead, *part.spans))
                lead = [(" " * (digits + 3), "")]
            old, new = old + (text[:1] != "+"), new + (text[:1] != "-")
        else:
            rows += fold(line((text, style)), columns)
    return rows


def _partners(texts: list[str]) -> list[str]:
    """For each line, the one that it replaces or is replaced by, where that is plain."""
    runs = [list(run) for _, run in itertools.groupby(texts, lambda text: text[:1])]
    partners = [[""] * len(run) for run in runs]
    for number, (old, new) in enumerate(itertools.pairwise(runs)):
        if (old[0][:1], new[0][:1], len(old)) == ("-", "+", len(new)):
            partners[number : number + 2] = new, old
    return [text[1:] for run in partners for text in run]


def _marked(text: str, other: str, style: str) -> list[Span]:
    start = _shared(text, other)
    end = len(text) - _shared(text[start:][::-1], other[start:][::-1])
    if not (text[:start] + text[end:]).strip():
        return [(text, style)]
    return [
        (text[:start], style),
        (text[start:end], f"{style} bold {_TINTS.get(style, '')}"),
        (text[end:], style),
    ]


def _shared(one: str, other: str) -> int:
    return sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, one, other)))
