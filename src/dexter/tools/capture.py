"""A command's output: masked, bounded in memory, complete in a file, and fit for a model."""

import codecs
from collections.abc import Callable

from dexter.agent.truncation import MAX_RESULT_BYTES, Spill, ends, fits, line_budget
from dexter.guard.masking import Masker, Stream
from dexter.system.text import printable

_END_BYTES = 2 * MAX_RESULT_BYTES
_PREVIEW_BYTES = 8 * 1024


class Capture:
    def __init__(self, masker: Masker, elsewhere: bool = False) -> None:
        """`elsewhere`: commands run on another machine, and so cannot open the file."""
        self._reach = "only read and grep can open its file; " * elsewhere
        self.total_bytes = 0
        self.tap: Callable[[bytes], None] | None = None
        """Hears all of the output, masked, as it comes."""
        self.whole: Spill | None = None
        """The file that holds all of what was last taken, if that had to be cut."""
        self._stream = Stream(masker)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._end_bytes = _END_BYTES
        self._head = b""
        self._recent = bytearray()
        self._spill: Spill | None = None

    def __bool__(self) -> bool:
        """Whether there is output that has not been taken."""
        return bool(self._recent or self._stream.peek())

    def make_room(self, max_bytes: int) -> None:
        """Before any output, so that `take` can give that much in one piece."""
        self._end_bytes = max(self._end_bytes, max_bytes)

    def feed(self, data: bytes) -> None:
        self.total_bytes += len(data)
        self._keep(self._stream.feed(data))

    def _keep(self, data: bytes) -> None:
        if not data:  # it would open a closed spill file again
            return
        if self.tap:
            self.tap(data)
        self._recent += data
        if self._spill:
            self._spill.write(data)
        elif len(self._recent) > 2 * self._end_bytes:
            self._head = bytes(self._recent[: self._end_bytes])
            self._spill = Spill()
            self._spill.write(bytes(self._recent))
        if self._spill:
            del self._recent[: -self._end_bytes]

    def close(self) -> None:
        """No more will come. What has not been taken still can be."""
        self._keep(self._stream.feed(b"", final=True))
        if self._spill:
            self._spill.close()

    def preview(self) -> str:
        recent = self._recent[-_PREVIEW_BYTES:] + self._stream.peek()
        return _readable(recent.decode(errors="replace"))

    def take(self, max_bytes: int, final: bool) -> str:
        """The output since the last call, cut to size."""
        self._keep(self._stream.feed(b"", final=True) if final else self._stream.release())
        raw, spill = bytes(self._recent), self._spill
        self._recent.clear()
        self._spill = self.whole = None
        start = _readable(self._decoder.decode(self._head)) if spill else ""
        end = _readable(self._decoder.decode(raw, final))
        if spill is None:
            if fits(end, max_bytes, line_budget(max_bytes)):
                return end
            start, spill = end, Spill()
            spill.write(raw)
        self.whole = spill
        return ends(start, end, max_bytes, self._reach + spill.close())


def _readable(text: str) -> str:
    """What a terminal would show: no escape codes, and only the last state of a redrawn line."""
    if "\r" in text:
        states = (reversed(line.split("\r")) for line in text.split("\n"))
        text = "\n".join(next(filter(printable, line), "") for line in states)
    return printable(text)
