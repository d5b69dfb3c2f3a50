"""The steps of the file tools that run on the machine that has the files. Portable."""

import hashlib
import os
import stat
import unicodedata
from pathlib import Path

from dexter.system.errors import ToolError
from dexter.system.files import replace_file

MAX_EDITABLE_BYTES = 32 * 1024 * 1024
BOM = "\ufeff"
SNIFF_BYTES = 8192
_MAX_NEIGHBOURS = 5000
_NEW_FILE_MODE = 0o666  # before the umask
_KINDS = (
    (stat.S_ISDIR, "a directory; use ls"),
    (stat.S_ISFIFO, "a FIFO"),
    (stat.S_ISSOCK, "a socket"),
)


def spelled(cwd: Path, given: str, may_be_new: bool = False) -> Path:
    """The path as written if it exists, else a spelling of it that does, else as written."""
    if not given or "\0" in given:
        raise ToolError("The path is empty or holds a NUL character.")
    if os.path.lexists(literal := cwd / given):
        return literal
    # `@types/a.ts` may be meant as it is written, and `types/a.ts` be another file.
    meant = may_be_new or os.path.lexists(cwd / given.partition("/")[0])
    bare = given if meant else without(given, "@")
    spellings = [bare, bare.replace(" AM.", "\u202fAM.").replace(" PM.", "\u202fPM.")]
    spellings += [text.replace("'", "\u2019") for text in spellings]
    spellings += [unicodedata.normalize(form, t) for t in spellings for form in ("NFD", "NFC")]
    candidates = (cwd / os.path.expanduser(text) for text in spellings)
    return next(filter(os.path.lexists, candidates), cwd / os.path.expanduser(given))


def locate(cwd: Path, given: str, may_be_new: bool) -> tuple[Path, str]:
    """As `spelled`, and its real path."""
    path = spelled(cwd, given, may_be_new)
    return path, os.path.realpath(path)


def without(text: str, prefix: str) -> str:
    """Python 3.8 has no `removeprefix`."""
    return text[len(prefix) :] if text.startswith(prefix) else text


def shown(cwd: Path, path: Path) -> str:
    return without(str(path), os.path.join(cwd, ""))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def require_existing(path: Path) -> os.stat_result:
    try:
        return path.stat()
    except FileNotFoundError:
        import difflib

        names = os.listdir(path.parent)[:_MAX_NEIGHBOURS] if path.parent.is_dir() else []
        near = difflib.get_close_matches(path.name, names)
        hint = f" Near names: {', '.join(near)}" if near else ""
        raise ToolError(f"{path} does not exist.{hint}") from None


def require_folder(path: Path) -> None:
    if not stat.S_ISDIR(require_existing(path).st_mode):
        raise ToolError(f"{path} is not a directory.")


def require_file(path: Path) -> os.stat_result:
    """Checked before opening, since opening a FIFO or a device can block for ever."""
    status = require_existing(path)
    if not stat.S_ISREG(status.st_mode):
        kind = next((name for test, name in _KINDS if test(status.st_mode)), "a device")
        raise ToolError(f"{path} is not a regular file but {kind}.")
    return status


def require_text(path: Path, head: bytes, size: int) -> None:
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise ToolError(f"{path} is UTF-16; convert it first, as with `iconv -f UTF-16 -t UTF-8`.")
    if b"\0" in head[:SNIFF_BYTES]:
        raise ToolError(f"{path} is a binary file of {size} bytes, starting with {head[:8]!r}.")


def load(path: Path, may_be_new: bool) -> bytes:
    """A text file that is about to be changed."""
    if may_be_new and not path.exists():
        return b""
    status = require_file(path)
    if not status.st_mode & 0o222 or not os.access(path, os.W_OK):
        raise ToolError(f"{path} is read-only.")
    if status.st_size > MAX_EDITABLE_BYTES:
        raise ToolError(f"{path} is larger than {MAX_EDITABLE_BYTES >> 20} MB; use bash.")
    data = path.read_bytes()
    require_text(path, data, len(data))
    return data


def save(path: Path, data: bytes, loaded: str | None) -> None:
    """`loaded` is the digest of what `load` gave, if a link lay between that and now."""
    if loaded and digest(load(path, may_be_new=True)) != loaded:
        raise ToolError(f"Not changed: {path} was changed by another just now. Read it first.")
    replace_file(path, data, _NEW_FILE_MODE)


def names(cwd: Path, given: str, limit: int) -> list[str]:
    """The first in a folder, and one more if there are more."""
    require_folder(folder := spelled(cwd, given))
    found = sorted(os.listdir(folder), key=lambda name: (name.lower(), name))
    return [name + "/" * os.path.isdir(folder / name) for name in found[: limit + 1]]
