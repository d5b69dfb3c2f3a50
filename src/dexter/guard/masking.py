"""Replacing known values, in the forms that programs print them in, with a marker.

Blanks and line breaks are ignored on both sides, so one rule covers wrapped base64, CRLF and a key
that is indented into a YAML file. The result does not depend on where a stream's chunks end.
"""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

from dexter.system.patterns import lazy

Mask = Callable[[str], str]
MARKER = lazy(r"\[dexter-masked:[\w-]+\]", re.ASCII)
MAX_RELEASED_BYTES = 3
"""So short a start of a value is far more often the end of an innocent line."""
_BLANKS = b" \t\r\n"
_BLANK_RUN = re.compile(rb"[ \t\r\n]*")
_MAX_STRETCH = 64
"""How many times longer than itself blanks may make a value that spans chunks."""
_TOKEN = lazy(r"[\w+/=-]{20,}", re.ASCII)
_URL_SAFE = str.maketrans("+/", "-_")
_HTML_SAFE = {ord(c): f"\\u{ord(c):04x}" for c in "<>&"}
# What Python, JavaScript's encodeURIComponent and its encodeURI leave as it is.
_UNQUOTED = ("", "/", "!'()*", "!'()*;,/?:@&=+$#")


def marker(label: str) -> str:
    return f"[dexter-masked:{label}]"


def significant_length(value: str) -> int:
    return len(_squeezed(value.encode(errors="replace")).decode())


class Masker:
    def __init__(self, labels: Mapping[str, str]) -> None:
        """`labels` maps each value to the name that its marker shows."""
        self.markers = {
            needle: marker(label).encode()
            for value, label in labels.items()
            for form in _forms(value.encode(errors="replace").decode())
            if (needle := _squeezed(form.encode()))
        }
        self.window_bytes = _MAX_STRETCH * max(map(len, self.markers), default=0)

    def mask(self, text: str) -> str:
        if not self.markers:
            return text
        data = Stream(self).feed(text.encode(errors="surrogatepass"), final=True)
        return data.decode(errors="surrogatepass")

    def mask_data(self, data: Any) -> Any:
        """Every string of a JSON value."""
        if isinstance(data, str):
            return self.mask(data)
        if isinstance(data, list | tuple):
            return [self.mask_data(item) for item in data]
        if isinstance(data, dict):
            return {self.mask_data(key): self.mask_data(item) for key, item in data.items()}
        return data


class Stream:
    """Masks chunks. An end that may be the start of a value is held until the next one tells."""

    def __init__(self, masker: Masker) -> None:
        self._markers, self._window_bytes = masker.markers, masker.window_bytes
        self._held = b""
        self._done = self._masked = 0
        """How much of what is held has been given out, and how much of that as a marker."""

    def feed(self, data: bytes, *, final: bool = False) -> bytes:
        if not self._markers:
            return data
        text, done, masked = self._held + data, self._done, self._masked
        settled = len(text) - (0 if final else self._undecided(text))
        pieces = []
        for start, end, shown in self._matches(text):
            if start >= settled:
                break
            if start >= masked:
                pieces += [text[done:start], shown]
            done, masked = max(done, end), max(masked, end)
        pieces.append(text[done:settled])
        self._held = text[settled:]
        self._done, self._masked = max(done - settled, 0), max(masked - settled, 0)
        return b"".join(pieces)

    def peek(self) -> bytes:
        """What is held, if it is too short to tell anything."""
        return self._held[self._done :] if len(_squeezed(self._held)) <= MAX_RELEASED_BYTES else b""

    def release(self) -> bytes:
        """Give out what `peek` shows. If a value does follow, the rest of it is masked."""
        self._done += len(released := self.peek())
        return released

    def _matches(self, text: bytes) -> Iterator[tuple[int, int, bytes]]:
        """Start, end and marker, by start and then the longest first."""
        squeezed, found = _squeezed(text), []
        for needle, shown in self._markers.items():
            at = -1
            while (at := squeezed.find(needle, at + 1)) >= 0:
                found.append((at + 1, at + len(needle), shown))
        ends = _ends(text, {count for match in found for count in match[:2]})
        for first, last, shown in sorted(found, key=lambda match: (match[0], -match[1])):
            yield ends[first] - 1, ends[last], shown

    def _undecided(self, text: bytes) -> int:
        """The length of the longest end that more text could make into a value."""
        window = text[-self._window_bytes :]
        squeezed, longest = _squeezed(window), 0
        for needle in self._markers:
            at = max(len(squeezed) - len(needle), -1)
            while (at := squeezed.find(needle[0], at + 1)) >= 0:
                if needle.startswith(squeezed[at:]):
                    longest = max(longest, len(squeezed) - at)
                    break
        return longest and _ends(window[::-1], [longest])[longest]


def _squeezed(data: bytes) -> bytes:
    return data.translate(None, _BLANKS)


def _ends(text: bytes, counts: Iterable[int]) -> dict[int, int]:
    """For each count, the length of the shortest start of `text` with so many non-blank bytes."""
    ends, at, passed = {}, 0, 0
    for count in sorted(counts):
        while missing := count - passed:
            blanks = _BLANK_RUN.match(text, at)
            start = blanks.end() if blanks else at
            at = start + missing
            passed += len(_squeezed(text[start:at]))
        ends[count] = at
    return ends


def _forms(value: str) -> Iterator[str]:
    yield value
    for ascii_only in (True, False):
        escaped = json.dumps(value, ensure_ascii=ascii_only)[1:-1]
        yield from (escaped, escaped.replace("/", "\\/"), escaped.translate(_HTML_SAFE))
    for quoted in (quote_plus(value), *(quote(value, safe) for safe in _UNQUOTED)):
        yield from (quoted, re.sub("%..", lambda escape: escape[0].lower(), quoted))
    data = value.encode()
    for before in range(3):
        # Only the digits whose six bits all come from the value are the same in any surroundings.
        first, last = (before * 8 + 5) // 6, (before + len(data)) * 8 // 6
        digits = base64.b64encode(bytes(before) + data).decode()[first:last]
        yield from (digits, digits.translate(_URL_SAFE))
    if "\n" in value:
        # A search or a diff shows a key's lines one by one. Its headings are common text.
        yield from (token for token in _TOKEN.findall(value) if re.search(r"\d", token))
