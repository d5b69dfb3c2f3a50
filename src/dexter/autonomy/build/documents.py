"""What the harness reads in the stages' Markdown: phases and learnings."""

import re
from collections.abc import Iterable, Iterator

from dexter.system.text import one_line

MAX_PHASES = 20
MAX_LEARNINGS = 30
_LEARNING_CHARS = 300
_TITLE_CHARS = 120
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_PHASE = re.compile(r"\s*(#{1,6}\s*\**|\*\*)\s*(phase\s+(?:\d+|[ivx]+|[a-z])\b.*)", re.IGNORECASE)
_BULLET = re.compile(r"\s*(?:[-*+•\u2013]|\d+[.)])\s+")


def prose(text: str) -> Iterator[str]:
    """The lines outside code fences."""
    fence = ""
    for line in text.splitlines():
        found = _FENCE.match(line)
        if found and found[1].startswith(fence or found[1]):
            fence = "" if fence else found[1]
        elif not fence:
            yield line


def phases(text: str) -> tuple[str, ...]:
    """The titles of the outermost headings that start with "Phase". Without any, all is one."""
    found = [match for line in prose(text) if (match := _PHASE.match(line))]
    levels = [match[1].count("#") or 7 for match in found]
    titles = (match[2] for match, n in zip(found, levels, strict=True) if n == min(levels))
    unique = dict.fromkeys(
        one_line(title.replace("**", "").strip(" #"), _TITLE_CHARS) for title in titles
    )
    return tuple(unique) or ("All tasks",)


def learnings(texts: Iterable[str]) -> list[str]:
    """The newest few, each once."""
    known: dict[str, str] = {}
    for text in texts:
        for entry in _entries(text):
            key = " ".join(re.findall(r"\w+", entry.casefold()))
            known.pop(key, None)
            known[key] = one_line(entry, _LEARNING_CHARS)
    return [entry for key, entry in known.items() if key not in ("", "none")][-MAX_LEARNINGS:]


def _entries(text: str) -> list[str]:
    """Items of a list, or else paragraphs."""
    entries: list[list[str]] = [[]]
    for line in prose(text):
        bullet, heading = _BULLET.match(line), line.lstrip().startswith("#")
        if bullet or heading or not line.strip():
            entries.append([])
        if not heading:
            entries[-1].append(line[bullet.end() if bullet else 0 :])
    return [" ".join(lines).strip() for lines in entries]
