"""What extensions, libraries and their children print would land in the middle of the live area."""

import asyncio
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_STREAMS = (1, 2)
_READ_BYTES = 64 * 1024
_LAST_OUTPUT_SECONDS = 0.1


@contextmanager
def stray_output_to(show: Callable[[str], None]) -> Iterator[None]:
    """The UI has a descriptor of its own for the terminal, so the standard two can be taken."""
    loop, (reader, writer) = asyncio.get_running_loop(), os.pipe()
    unshown: deque[bytes] = deque()

    def show_all() -> None:
        data = b"".join(unshown.popleft() for _ in range(len(unshown)))
        if text := data.decode(errors="replace").strip("\n"):
            show(text)

    def read() -> None:
        """In a thread, since the writer may be holding up the loop."""
        with open(reader, "rb", buffering=0) as pipe, suppress(RuntimeError):
            while data := pipe.read(_READ_BYTES):
                unshown.append(data)
                loop.call_soon_threadsafe(show_all)

    originals = [os.dup(stream) for stream in _STREAMS]
    for stream in _STREAMS:
        os.dup2(writer, stream)
    os.close(writer)
    (thread := threading.Thread(target=read, daemon=True)).start()
    try:
        yield
    finally:
        sys.stderr.flush()
        for stream, original in zip(_STREAMS, originals, strict=True):
            os.dup2(original, stream)
            os.close(original)
        thread.join(_LAST_OUTPUT_SECONDS)
        show_all()
