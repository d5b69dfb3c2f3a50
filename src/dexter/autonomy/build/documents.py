"""What the harness reads in the stages' Markdown: phases and learnings."""

import re
from collections.abc import Iterable, Iterator

from dexter.system.text import one_line, printable, wording

MAX_PHASES = 20
MAX_LEARNINGS = 30
_LEARNING_CHARS = 300
_TITLE_CHARS = 120
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_PHASE = re.compile(
    r"\s*+(#{1,6}\s*+\**+|\*\*)\s*+(phase\s++(?:\d+|[ivx]+|[a-z])\b.*)", re.IGNORECASE
)
_RULE = re.compile(r"\s*+([-=*_]\s*+){3,}+$")
_BOLD_LEVEL = 7
"""A line in bold counts as a heading below all others."""
_BULLET = re.compile(r"\s*(?:[-*+•\u2013]|\d+[.)])\s+")


def prose(text: str) -> Iterator[str]:
    """The lines outside code fences."""
    fence = ""
    for line in map(printable, text.splitlines()):
        found = _FENCE.match(line)
        if found and found[1].startswith(fence or found[1]):
            fence = "" if fence else found[1]
        elif not fence:
            yield line


def phases(text: str) -> tuple[str, ...]:
    """The titles of the outermost headings that start with "Phase". Without any, all is one."""
    found = [match for line in prose(text) if (match := _PHASE.match(line))]
    levels = [match[1].count("#") or _BOLD_LEVEL for match in found]
    outermost = min(levels, default=0)
    titles = (match[2] for match, n in zip(found, levels, strict=True) if n == outermost)
    unique = dict.fromkeys(
        one_line(title.replace("**", "").strip(" #"), _TITLE_CHARS) for title in titles
    )
    return tuple(unique) or ("All tasks",)


def learnings(texts: Iterable[str]) -> list[str]:
    """The newest few, each once."""
    known: dict[str, str] = {}
    for text in texts:
        for entry in (one_line(entry, _LEARNING_CHARS) for entry in _entries(text)):
            key = " ".join(re.findall(r"\w+", wording(entry).casefold()))
            known.pop(key, None)
            known[key] = entry
    return [entry for key, entry in known.items() if key not in ("", "none")][-MAX_LEARNINGS:]


def _entries(text: str) -> list[str]:
    """The items of its lists, or its paragraphs if it has no list."""
    items: list[list[str]] = []
    paragraphs: list[list[str]] = []
    entry: list[str] | None = None
    for line in prose(text):
        if not line.strip() or line.lstrip().startswith("#") or _RULE.match(line):
            entry = None
        elif bullet := _BULLET.match(line):
            items.append(entry := [line[bullet.end() :]])
        elif entry is None:
            paragraphs.append(entry := [line])
        else:
            entry.append(line)
    return [" ".join(lines) for lines in items or paragraphs]
