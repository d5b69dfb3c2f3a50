"""What extensions and libraries print would land in the middle of the live area."""

import asyncio
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout


class _Lines(io.TextIOBase):
    def __init__(self, show: Callable[[str], object]) -> None:
        self._show, self._rest = show, ""

    def write(self, text: str) -> int:
        whole, _, self._rest = (self._rest + text).rpartition("\n")
        if whole.strip():
            self._show(whole)
        return len(text)


@contextmanager
def stray_output_to(show: Callable[[str], None]) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    lines = _Lines(lambda text: loop.call_soon_threadsafe(show, text))
    with redirect_stdout(lines), redirect_stderr(lines):
        yield
