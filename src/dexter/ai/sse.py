"""Server-sent events, framed on bytes so that no character or Unicode line separator splits one."""

MAX_EVENT_BYTES = 16 * 1024 * 1024


class EventStream:
    """Turns chunks into the `data` of each event. Every protocol names an event in its data."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._data = bytearray()
        self._after_cr = False
        self._bare = bytearray()
        """Google ends a stream that fails with a JSON document outside any event."""
        self._begun = False

    def feed(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        *ended, rest = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
        events = []
        for piece in ended:
            self._line += piece
            line = self._line.removeprefix(b"\xef\xbb\xbf")
            if line.startswith(b"data:"):
                self._data += line[5:].removeprefix(b" ") + b"\n"
                self._begun = True
                self._bare.clear()
            elif not line and self._data:
                events.append(bytes(self._data[:-1]))
                self._data.clear()
            elif self._bare or (self._begun and line.startswith(b"{")):
                self._bare += line
            self._line.clear()
        self._line += rest
        if len(self._line) + len(self._data) + len(self._bare) > MAX_EVENT_BYTES:
            raise ValueError(f"an event is larger than {MAX_EVENT_BYTES} bytes")
        return events

    def end(self) -> list[bytes]:
        events = self.feed(b"\n\n")
        return [*events, bytes(self._bare)] if self._bare else events
