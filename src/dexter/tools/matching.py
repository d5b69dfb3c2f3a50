"""Finding a model's text in a file. Normalising only locates; offsets refer to the real text."""

import bisect
import heapq
import re
import unicodedata
from collections import Counter
from collections.abc import Callable

from dexter.system.patterns import lazy

Span = tuple[int, int]
_MAX_MATCHES = 10
_MAX_COMPARED_LINES = 50
_MAX_COMPARED_WORDS = 12
_MAX_SHOWN_LINES = 30
_MAX_SHOWN_CHARS = 300
_VISIBLE = str.maketrans({" ": "·", "\t": "→", "\r": "␍"})
_CRLF = lazy("\r\n")
_WORD = lazy(r"[^\W_]+")
_LOOSE = (
    r"(?<![ \t])[ \t]++\r?\n|\r\n"  # trailing blanks, with the line break that they precede
    r"|[^\n\r \t][\u0300-\u036f]{1,8}+"
)
_LOOKALIKES = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys(map(chr, range(0xDC80, 0xDD00)), "\ufffd")  # bytes that are not UTF-8
)


def _loosen(piece: str) -> str:
    if piece.endswith("\n"):
        return "\n"
    return unicodedata.normalize("NFKC", piece.translate(_LOOKALIKES))


class _Normalised:
    """A normalised copy of a text that can map its offsets back."""

    def __init__(self, text: str, pattern: re.Pattern[str], change: Callable[[str], str]) -> None:
        # For each piece whose length changed: its span in the copy, and its end in the original.
        self._starts: list[int] = []
        self._ends: list[tuple[int, int]] = []
        shift = 0

        def substitute(found: re.Match[str]) -> str:
            nonlocal shift
            new = change(found[0])
            if len(new) != len(found[0]):
                self._starts.append(found.start() + shift)
                shift += len(new) - len(found[0])
                self._ends.append((found.end() + shift, found.end()))
            return new

        self.text = pattern.sub(substitute, text)

    def find(self, needle: str) -> list[Span]:
        """Where a text that is normalised in the same way lies in the original."""
        spans: list[Span] = []
        at = self.text.find(needle)
        while at >= 0 and len(spans) < _MAX_MATCHES:
            start, end = self._original(at), self._original(at + len(needle))
            if start is not None and end is not None:
                spans.append((start, end))
            at = self.text.find(needle, at + 1)
        return spans

    def _original(self, offset: int) -> int | None:
        """None for an offset inside a changed piece."""
        index = bisect.bisect_left(self._starts, offset) - 1
        if index < 0:
            return offset
        end, original_end = self._ends[index]
        return original_end + offset - end if offset >= end else None


def _loosened(text: str) -> _Normalised:
    """Each match of a pattern costs a call, so it is kept for what changes the length."""
    forms = {char: _loosen(char) for char in set(text)}
    swapped = text.translate({ord(char): new for char, new in forms.items() if len(new) == 1})
    growing = "".join(sorted(char for char, new in forms.items() if len(new) > 1))
    return _Normalised(swapped, re.compile(_LOOSE + f"|[{growing}]" * bool(growing)), _loosen)


class Matcher:
    def __init__(self, text: str) -> None:
        self._text = text
        self._exact = _Normalised(text, _CRLF, lambda piece: "\n")
        self._loose: _Normalised | None = None

    def find(self, wanted: str) -> list[Span]:
        """Exact matches across line endings, or else matches that also overlook trailing blanks
        and lookalike characters. Indentation and line breaks always count."""
        if spans := self._exact.find(wanted):
            return spans
        self._loose = self._loose or _loosened(self._text)
        return self._loose.find(_loosened(wanted).text)


def nearest_region(text: str, wanted: str) -> str:
    """The lines most like `wanted`, numbered and with their whitespace shown; or nothing."""
    lines = text.split("\n")
    wanted_lines = wanted.strip("\n").split("\n")
    places = {"".join(line.split()): n for n, line in enumerate(wanted_lines) if line.strip()}
    squeezed = ["".join(line.split()) for line in lines]
    votes: Counter[int] = Counter()
    for number, line in enumerate(squeezed):
        if line in places:
            votes[number - places[line]] += len(line)
    if not votes and places:
        longest = max(places, key=len)
        holders = [line for line in squeezed if longest in line]
        for line in holders[:1] or _most_like(wanted_lines[places[longest]], squeezed):
            votes[squeezed.index(line) - places[longest]] = 1
    if not votes:
        return ""
    first = max(0, votes.most_common(1)[0][0])
    region = lines[first : first + min(len(wanted_lines), _MAX_SHOWN_LINES)]
    return "\n".join(
        f"{number}: {line[:_MAX_SHOWN_CHARS].rstrip(chr(13)).translate(_VISIBLE)}"
        for number, line in enumerate(region, first + 1)
    )


def _most_like(wanted: str, squeezed: list[str]) -> list[str]:
    """At most one line. Comparing is slow, so only lines that share the most words take part."""
    import difflib

    wanted = wanted[:_MAX_SHOWN_CHARS]
    words = _WORD.findall(wanted)[:_MAX_COMPARED_WORDS]
    short = (line for line in squeezed if 0 < len(line) < _MAX_SHOWN_CHARS)
    likely = heapq.nlargest(
        _MAX_COMPARED_LINES, short, lambda line: sum([len(w) for w in words if w in line])
    )
    return difflib.get_close_matches("".join(wanted.split()), likely, 1)
