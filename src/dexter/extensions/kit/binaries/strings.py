"""The text in a file's bytes, in UTF-8 and little-endian UTF-16."""

import re
from collections.abc import Iterator

MIN_CHARS = 6
MAX_CHARS = 200
"""A longer run comes in pieces. Go and Rust put nothing between their strings."""
_AROUND_BYTES = 100
_NARROW = rb"(?:[\t -~]|[\xc3-\xdf][\x80-\xbf]|[\xe2-\xec][\x80-\xbf]{2})"
_WIDE = rb"(?:[\t -~\xc0-\xfc]\0|[\x01-\x5f]\x04)"  # Western European and Cyrillic


def _runs(least: int, most: int) -> re.Pattern[bytes]:
    times = b"{%d,%d}" % (least, most)
    return re.compile(b"(?P<wide>%b%b)|%b%b" % (_WIDE, times, _NARROW, times))


_FIRST, _ANY = _runs(MIN_CHARS, MAX_CHARS), _runs(1, MAX_CHARS)


def every(data: bytes, start: int, stop: int) -> Iterator[tuple[int, str]]:
    """Each string's offset, and its line."""
    while found := _FIRST.search(data, start, stop):
        while found:
            wide, start = bool(found["wide"]), found.end()
            yield _line(data, found.start(), start, wide)
            full = len(_decoded(found[0], wide)) == MAX_CHARS
            found = _ANY.match(data, start, stop) if full else None


def matching(data: bytes, start: int, stop: int, text: str) -> Iterator[tuple[int, str]]:
    """Each place that holds the text, with as much of its string as is near."""

    def spelled(encoding: str) -> bytes:
        cases = ({c, c.lower(), c.upper()} for c in text)
        choices = (b"|".join(re.escape(c.encode(encoding)) for c in sorted(one)) for one in cases)
        return b"".join(b"(?:%b)" % choice for choice in choices)

    wanted = re.compile(b"%b|%b" % (spelled("utf-16-le"), spelled("utf-8")))
    while found := wanted.search(data, start, stop):
        wide = b"\0" in found[0] or _decoded(found[0], False).lower() != text.lower()
        unit = _WIDE if wide else _NARROW
        near = max(start, found.start() - _AROUND_BYTES)
        before = re.compile(unit + rb"*\Z").search(data, near, found.start())
        after = re.compile(unit + b"*").match(data, found.end(), found.end() + _AROUND_BYTES)
        start = (after or found).end()
        yield _line(data, (before or found).start(), start, wide)


def _line(data: bytes, start: int, end: int, wide: bool) -> tuple[int, str]:
    return start, f"{start:#x}{' (UTF-16)' * wide}: {_decoded(data[start:end], wide)}"


def _decoded(data: bytes, wide: bool) -> str:
    return data.decode("utf-16-le" if wide else "utf-8", errors="replace")
