"""A folder's GOAL.md, as the form shows and saves it."""

import codecs
import hashlib
from pathlib import Path

from msgspec import Struct

from dexter.autonomy.goal import MAX_BYTES, NAME, file_in
from dexter.guard.places import Places, real
from dexter.system.errors import DexterError, InputError, LimitReached
from dexter.system.files import as_text, read_user_bytes, replace_file, within_limit
from dexter.system.paths import Place, project_root
from dexter.system.text import well_formed

_MODE = 0o644


class GoalFile(Struct, frozen=True, kw_only=True):
    name: str = NAME
    text: str = ""
    seen: str | None = None
    """Names its bytes. None if there is no file, or it is not shown."""
    locked: str | None = None
    """Why the page does not change it."""


def read(folder: Path) -> GoalFile:
    return _read(folder)[0]


def save(folder: Path, text: str, seen: str | None) -> Path | None:
    """Over the file that was `seen`, with its BOM and line endings. Gives where a copy of that is,
    if it was changed."""
    found, old = _read(folder)
    path = folder / found.name
    if found.locked and not text:
        if not path.is_file():
            raise InputError(found.locked)
        return None
    if "\0" in text or not text.strip():
        raise InputError("Write what is to be built, as plain text.")
    text = as_text(well_formed(text).encode(), "The goal").rstrip() + "\n"
    if text.strip() == found.text.strip():
        return None
    if found.locked:
        raise InputError(found.locked)
    if old.strip() and found.seen != seen:
        raise LimitReached(f"{found.name} has changed on disk; choose which text to use.")
    new = text.replace("\n", "\r\n" if b"\r\n" in old else "\n").encode()
    new = codecs.BOM_UTF8 * old.startswith(codecs.BOM_UTF8) + new
    within_limit(new, MAX_BYTES, "The goal")
    copy = Place.GOALS.path / f"replaced-{found.seen}.md" if old.strip() else None
    try:
        if copy:
            replace_file(copy, old)
        replace_file(path, new, _MODE)
    except OSError as error:
        raise DexterError(f"Cannot write {error.filename or path}: {error.strerror}.") from None
    return copy


def _read(folder: Path) -> tuple[GoalFile, bytes]:
    """A link is never written through, and is shown only if it cannot lead to a key."""
    if not (path := file_in(folder)):
        return GoalFile(), b""
    locked, target, top = None, real(path), real(project_root(folder))
    if path.is_symlink():
        locked = f"{path.name} is a link to {target}; edit that file to change the goal."
        inside = target.is_relative_to(top) and target.suffix.lower() in (".md", ".txt")
        if not inside or Places(top).holds_keys(target):
            return GoalFile(name=path.name, locked=locked), b""
    try:
        if not path.is_file():
            raise InputError(f"{path} is not a file; remove it, or put the goal there.")
        text = as_text(data := read_user_bytes(path, MAX_BYTES), path.name)
    except InputError as error:
        return GoalFile(name=path.name, locked=str(error)), b""
    seen = hashlib.sha256(data).hexdigest()[:16]
    return GoalFile(name=path.name, text=text, seen=seen, locked=locked), data
