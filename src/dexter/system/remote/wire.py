"""Messages in both directions over two pipes, with heartbeats. Portable.

A message is a tuple of plain data. Nothing that the other side sends can make this one run code.
"""

import json
import os
import queue
import select
import struct
import threading
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from dexter.system.errors import ToolError
from dexter.system.files import write_all

MAX_MESSAGE_BYTES = 80 * 1024 * 1024
_SIZES = struct.Struct("!II")
"""Of a message's JSON, and of the bytes to which that refers. A heartbeat has neither."""
_READ_BYTES = 256 * 1024


class Broken(Exception):
    """Says why no more will come."""


class Wire:
    """It owns the descriptor that it writes to."""

    def __init__(
        self,
        reader: int,
        writer: int,
        beat_seconds: float,
        silence_seconds: float,
        read: bytes = b"",
    ) -> None:
        """`read` is what was already taken from `reader`."""
        self._reader, self._silence_seconds = reader, silence_seconds
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._inbox = bytearray(read)
        threading.Thread(target=self._write, args=(writer, beat_seconds), daemon=True).start()

    def send(self, *message: object) -> None:
        """From any thread. It never waits."""
        blob = bytearray()
        text = json.dumps(_packed(message, blob)).encode()
        if len(text) + len(blob) > MAX_MESSAGE_BYTES:
            raise ToolError(f"The link carries at most {MAX_MESSAGE_BYTES >> 20} MB at a time.")
        self._outbox.put(_SIZES.pack(len(text), len(blob)) + text + blob)

    def finish(self) -> None:
        """Close our direction, after all that was sent."""
        self._outbox.put(None)

    def receive(self) -> Any:
        """For one thread alone. Raises `Broken`."""
        sizes = (0, 0)
        while sizes == (0, 0):
            sizes = _SIZES.unpack(self._take(_SIZES.size))
        with suppress(ValueError, TypeError, LookupError, RecursionError):
            if sum(sizes) <= MAX_MESSAGE_BYTES:
                return _unpacked(json.loads(self._take(sizes[0])), self._take(sizes[1]))
        raise Broken("something else wrote to it")

    def _take(self, count: int) -> bytes:
        while len(self._inbox) < count:
            if not (data := read_within(self._reader, self._silence_seconds)):
                raise Broken("")
            self._inbox += data
        taken = bytes(memoryview(self._inbox)[:count])
        del self._inbox[:count]
        return taken

    def _write(self, writer: int, beat_seconds: float) -> None:
        with suppress(OSError):  # the reader finds out why
            while True:
                try:
                    data = self._outbox.get(timeout=beat_seconds)
                except queue.Empty:
                    data = _SIZES.pack(0, 0)
                if data is None:
                    break
                write_all(writer, data)
        os.close(writer)


def read_within(reader: int, seconds: float | None) -> bytes:
    poll = select.poll()
    poll.register(reader, select.POLLIN)
    if not poll.poll(None if seconds is None else max(seconds, 0) * 1000):
        raise Broken("the other side went silent")
    return os.read(reader, _READ_BYTES)


def _packed(value: Any, blob: bytearray) -> Any:
    """The standard library's JSON keeps names that are not UTF-8."""
    if isinstance(value, bytes):
        blob += value
        return {"bytes": [len(blob) - len(value), len(blob)]}
    if isinstance(value, PurePath):
        return {"path": str(value)}
    if isinstance(value, dict):
        return {"dict": _packed(list(value.items()), blob)}
    if isinstance(value, tuple):
        return {"tuple": _packed(list(value), blob)}
    return [_packed(item, blob) for item in value] if isinstance(value, list) else value


def _unpacked(value: Any, blob: bytes) -> Any:
    if isinstance(value, list):
        return [_unpacked(item, blob) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, inner),) = value.items()
    if kind == "bytes":
        return blob[inner[0] : inner[1]]
    return {"path": Path, "dict": dict, "tuple": tuple}[kind](_unpacked(inner, blob))
