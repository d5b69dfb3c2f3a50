"""An append-only file of JSON lines that survives a kill in the middle of a line."""

import os
from collections.abc import Iterator
from pathlib import Path

from dexter.system import jsontext
from dexter.system.errors import DexterError
from dexter.system.files import open_private, write_all


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.fd = open_private(path, os.O_RDWR | os.O_APPEND)

    def append(self, *records: object, durable: bool = False) -> None:
        """Add the records in one write. With `durable`, they also survive a power cut."""
        data = b"".join(jsontext.encode(record) + b"\n" for record in records)
        try:
            size = os.fstat(self.fd).st_size
            if size and os.pread(self.fd, 1, size - 1) != b"\n":
                data = b"\n" + data
            write_all(self.fd, data)
            if durable:
                os.fsync(self.fd)
        except OSError as error:
            raise DexterError(f"Cannot write {self.path}: {error.strerror}.") from error

    def close(self) -> None:
        os.close(self.fd)


def read_lines(path: Path) -> Iterator[bytes]:
    """The lines that hold anything, without what a crash (NULs) or an editor (a BOM) adds."""
    with path.open("rb") as file:
        for line in file:
            if line := line.strip(b"\0 \t\r\n").removeprefix(b"\xef\xbb\xbf"):
                yield line
