"""Reading what users give us, and writing so that a kill leaves the old content or the new."""

import errno
import io
import os
import stat
from pathlib import Path

from dexter.system.errors import InputError

PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700
_PIECE_BYTES = 256 * 1024
# The folder is not ours to write, the owner is not ours to give, or the file is a mount point.
_CANNOT_BE_SWAPPED = (errno.EACCES, errno.EPERM, errno.EBUSY, errno.EROFS)


def open_private(path: Path, flags: int) -> int:
    """Open one of our own files, creating it and its folder for this user alone."""
    try:
        return os.open(path, flags | os.O_CREAT, PRIVATE_FILE)
    except FileNotFoundError:
        path.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        return os.open(path, flags | os.O_CREAT, PRIVATE_FILE)


def write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


def replace_file(path: Path, data: bytes, new_mode: int = PRIVATE_FILE) -> None:
    """Give `path` the content `data`, keeping its symlinks, hard links, mode and owner."""
    path = Path(os.path.realpath(path))
    try:
        before = path.stat()
    except FileNotFoundError:
        before = None
        path.parent.mkdir(parents=True, exist_ok=True)
    if before and before.st_nlink > 1:  # a rename would split them
        _write_in_place(path, data, before.st_size)
        return
    try:
        _swap(path, data, before, PRIVATE_FILE if before else new_mode)
    except OSError as error:
        if not before or error.errno not in _CANNOT_BE_SWAPPED:
            raise OSError(error.errno, error.strerror, str(path)) from error
        _write_in_place(path, data, before.st_size)


def _temporary_beside(path: Path) -> Path:
    return path.with_name(f".dexter-{os.urandom(6).hex()}.tmp")


def _swap(path: Path, data: bytes, before: os.stat_result | None, mode: int) -> None:
    temporary = _temporary_beside(path)
    fd = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        if before:
            os.fchown(fd, before.st_uid, before.st_gid)
            os.fchmod(fd, stat.S_IMODE(before.st_mode))
        write_all(fd, data)
        os.fsync(fd)
        os.replace(temporary, path)
    finally:
        os.close(fd)
        temporary.unlink(missing_ok=True)


def _write_in_place(path: Path, data: bytes, old_size: int) -> None:
    """Growing first lets a full disk strike before any loss."""
    fd = os.open(path, os.O_WRONLY)
    try:
        os.lseek(fd, old_size, os.SEEK_SET)
        try:
            write_all(fd, data[old_size:])
        except OSError:
            os.ftruncate(fd, old_size)
            raise
        os.lseek(fd, 0, os.SEEK_SET)
        write_all(fd, data[:old_size])
        os.ftruncate(fd, len(data))
        os.fsync(fd)
    finally:
        os.close(fd)


def copy_new(source: Path, target: Path) -> None:
    """A private copy with the source's times, which appears whole or not at all."""
    import shutil

    temporary, status = _temporary_beside(target), source.stat()
    try:
        with source.open("rb") as old, open(open_private(temporary, os.O_WRONLY), "wb") as new:
            shutil.copyfileobj(old, new)
        os.utime(temporary, ns=(status.st_atime_ns, status.st_mtime_ns))
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def read_user_bytes(path: Path, limit: int) -> bytes:
    """A file that the user named, which may be a pipe."""
    try:
        with path.open("rb") as file:
            data = bytearray()  # one `read` would allocate the whole limit
            while len(data) <= limit and (piece := file.read(_PIECE_BYTES)):
                data += piece
            return within_limit(bytes(data), limit, str(path))
    except OSError as error:
        raise InputError(
            f"Cannot read {path} ({error.strerror}); check its name and permissions."
        ) from error


def read_user_text(path: Path, limit: int) -> str:
    return as_text(read_user_bytes(path, limit), str(path))


def within_limit(data: bytes, limit: int, name: str) -> bytes:
    if len(data) > limit:
        raise InputError(f"{name} is larger than {limit >> 20} MB; give a smaller part of it.")
    return data


def as_text(data: bytes, name: str) -> str:
    """Text as people save it: any line ending, with or without a BOM."""
    if b"\0" in data:
        raise InputError(f"{name} is UTF-16 or binary; give it as UTF-8 text.")
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace").read()
