"""Amazon's binary event stream. Its library is not used, since a bearer key needs no extra."""

import struct
import zlib

from dexter.ai.sse import MAX_EVENT_BYTES
from dexter.system import jsontext

_PRELUDE = struct.Struct(">III")
"""The frame's length, its headers' length, and the checksum of these two."""
_CHECKSUM_BYTES = 4
_FIXED_BYTES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}
"""By a header's type. The other two, bytes and text, begin with their length."""


class Frames:
    """Turns chunks into `{KIND: PAYLOAD}`, or `{"error": …}` for an exception."""

    def __init__(self) -> None:
        self._held = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        self._held += chunk
        events = []
        while len(self._held) >= _PRELUDE.size:
            length, header_bytes, checksum = _PRELUDE.unpack_from(self._held)
            if checksum != zlib.crc32(self._held[:8]):
                raise ValueError("a frame's prelude fails its checksum")
            body_start = _PRELUDE.size + header_bytes
            if not body_start + _CHECKSUM_BYTES <= length <= MAX_EVENT_BYTES:
                raise ValueError(f"a frame claims {length} bytes")
            if len(self._held) < length:
                break
            frame = bytes(self._held[: length - _CHECKSUM_BYTES])
            if zlib.crc32(frame) != int.from_bytes(self._held[len(frame) : length]):
                raise ValueError("a frame fails its checksum")
            del self._held[:length]
            events.append(_event(_headers(frame[_PRELUDE.size : body_start]), frame[body_start:]))
        return events

    def end(self) -> list[bytes]:
        return []


def _event(headers: dict[str, str], payload: bytes) -> bytes:
    if headers.get(":message-type") == "event":
        return b"{%s:%s}" % (jsontext.encode(headers[":event-type"]), payload or b"{}")
    said = jsontext.loads(payload or b"{}")
    message = said.get("message") or said.get("Message") or headers.get(":error-message")
    kind = headers.get(":exception-type") or headers.get(":error-code")
    return jsontext.encode({"error": {"type": kind, "message": message}})


def _headers(data: bytes) -> dict[str, str]:
    """Those that hold text."""
    found, at = {}, 0
    while at < len(data):
        name_end = at + 1 + data[at]
        name, kind, at = data[at + 1 : name_end].decode(), data[name_end], name_end + 1
        if kind in _FIXED_BYTES:
            at += _FIXED_BYTES[kind]
        else:
            end = at + 2 + int.from_bytes(data[at : at + 2])
            found[name], at = data[at + 2 : end].decode(errors="replace"), end
    return found
