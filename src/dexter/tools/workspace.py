"""The folder that the file tools work in, and what the model has seen of it."""

import hashlib
import os
import stat
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dexter.agent.tool import ToolContext, ToolError
from dexter.ai.messages import Message, ToolResultMessage
from dexter.guard.effects import Reads
from dexter.system.files import replace_file
from dexter.system.jsontext import JsonObject
from dexter.system.text import well_formed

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


def resolve(cwd: Path, given: str, may_be_new: bool = False) -> Path:
    """The path as written if it exists, else a spelling of it that does, else as written."""
    if not given or "\0" in given:
        raise ToolError("The path is empty or holds a NUL character.")
    if os.path.lexists(literal := cwd / given):
        return literal
    # `@types/a.ts` may be meant as it is written, and `types/a.ts` be another file.
    meant = may_be_new or os.path.lexists(cwd / given.partition("/")[0])
    bare = given if meant else given.removeprefix("@")
    spellings = [bare, bare.replace(" AM.", "\u202fAM.").replace(" PM.", "\u202fPM.")]
    spellings += [text.replace("'", "\u2019") for text in spellings]
    spellings += [unicodedata.normalize(form, t) for t in spellings for form in ("NFD", "NFC")]
    candidates = (cwd / os.path.expanduser(text) for text in spellings)
    return next(filter(os.path.lexists, candidates), cwd / os.path.expanduser(given))


def reads_path(args: Any, cwd: Path) -> list[Reads]:
    """The effects of a tool that reads what its `path` names."""
    return [Reads(resolve(cwd, args.path or "."))]


def shown(cwd: Path, path: Path) -> str:
    return str(path).removeprefix(os.path.join(cwd, ""))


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


def load_for_change(path: Path) -> bytes:
    status = require_file(path)
    if not status.st_mode & 0o222 or not os.access(path, os.W_OK):
        raise ToolError(f"{path} is read-only.")
    if status.st_size > MAX_EDITABLE_BYTES:
        raise ToolError(f"{path} is larger than {MAX_EDITABLE_BYTES >> 20} MB; use bash.")
    return path.read_bytes()


def save(path: Path, data: bytes) -> None:
    replace_file(path, data, _NEW_FILE_MODE)


class SeenFiles:
    """Hashes of files as the model last saw them. Results carry them, so they survive a resume."""

    def __init__(self, history: Iterable[Message] = ()) -> None:
        self._hashes: dict[str, str] = {}
        self._inherited: dict[str, str] = {}
        self._program: tuple[str, SeenFiles] | None = None
        for message in history:
            details = message.details if isinstance(message, ToolResultMessage) else None
            if isinstance(details, dict) and "sha256" in details:
                self._hashes[str(details.get("path"))] = details["sha256"]

    def by(self, context: ToolContext) -> "SeenFiles":
        """A program knows what the model does, but the model does not see what a program reads."""
        if not context.for_program:
            return self
        if not self._program or self._program[0] != context.call_id:
            self._program = context.call_id, SeenFiles()
            self._program[1]._inherited = self._hashes
        return self._program[1]

    def note(self, path: Path, data: bytes) -> JsonObject:
        """Returns the `details` for the tool's result."""
        digest = self._hashes[_key(path)] = hashlib.sha256(data).hexdigest()
        return {"path": _key(path), "sha256": digest}

    def ever(self, path: Path) -> bool:
        return _key(path) in self._hashes or _key(path) in self._inherited

    def current(self, path: Path, data: bytes) -> bool:
        key = _key(path)
        return hashlib.sha256(data).hexdigest() in (self._hashes.get(key), self._inherited.get(key))


def _key(path: Path) -> str:
    return well_formed(os.path.realpath(path))
