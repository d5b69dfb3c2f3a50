"""An append-only file of JSON lines that survives a kill in the middle of a line."""

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dexter.system import jsontext
from dexter.system.errors import DexterError
from dexter.system.files import open_private, write_all

_BETWEEN_NULS = re.compile(rb"[^\0]+")


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._writing():
            self.fd = open_private(path, os.O_RDWR | os.O_APPEND)

    def append(self, *records: object, durable: bool = False) -> None:
        """Add the records in one write. With `durable`, they also survive a power cut."""
        self.append_lines([jsontext.encode(record) for record in records], durable)

    def append_lines(self, lines: list[bytes], durable: bool = False) -> None:
        with self._writing():
            size = os.fstat(self.fd).st_size
            torn = size and os.pread(self.fd, 1, size - 1) != b"\n"
            write_all(self.fd, b"\n".join([b"", *lines, b""] if torn else [*lines, b""]))
            if durable:
                os.fsync(self.fd)

    def rename(self, path: Path) -> None:
        with self._writing():
            self.path = self.path.rename(path)

    def close(self) -> None:
        """Later writes fail, rather than reach another file that was given this descriptor."""
        if self.fd >= 0:
            os.close(self.fd)
            self.fd = -1

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DexterError(
                f"Cannot write {self.path} ({error.strerror}); check its disk and permissions."
            ) from error


def read_lines(path: Path) -> Iterator[bytes]:
    """The lines that hold anything. A run of NULs, which a power cut leaves, also ends a line."""
    with path.open("rb") as file:
        for line in file:
            for part in _BETWEEN_NULS.findall(line) if 0 in line else (line,):
                if part := part.removeprefix(codecs.BOM_UTF8).strip():
                    yield part
