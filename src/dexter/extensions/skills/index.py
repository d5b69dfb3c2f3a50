"""What each skill's frontmatter says, cached so that a start reads no skill and loads no YAML."""

import os
import re
import time
import unicodedata
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from dexter.agent.skill_text import is_skill_file
from dexter.runtime.resource_files import Found
from dexter.system.errors import InputError
from dexter.system.files import replace_file
from dexter.system.paths import Place
from dexter.system.text import one_line, well_formed

VERSION = 1
MAX_NAME_CHARS = 64
MAX_DESCRIPTION_CHARS = 1024
_SETTLED_NS = 20_000_000
"""A file this new could change again within the same tick of the file system's clock."""


class Entry(Struct, frozen=True, array_like=True, gc=False):
    stamp: tuple[int, int, int] | None
    name: str
    description: str = ""
    manual: bool = False
    problem: str = ""


class _Cache(Struct, frozen=True):
    version: int
    entries: dict[str, Entry]


class _Fields(Struct, frozen=True, rename="kebab"):
    name: str = ""
    description: str | list[str] = ""
    disable_model_invocation: str = ""


def entries(key: str, files: Iterable[Found]) -> dict[str, Entry]:
    """By file. `key` names the set of files, each of which has a cache of its own."""
    if not (files := list(files)):
        return {}
    path = Place.CACHE.path / f"skills-{zlib.crc32(os.fsencode(key)):08x}.msgpack"
    known, present, now = _load(path), {}, time.time_ns()
    for file, status in files:
        stamp = status.st_ino, status.st_size, status.st_ctime_ns
        if (entry := known.get(file)) is None or entry.stamp != stamp:
            entry = _read(file, stamp if abs(now - status.st_ctime_ns) > _SETTLED_NS else None)
        present[file] = entry
    if present != known:
        storable = {file: entry for file, entry in present.items() if well_formed(file) == file}
        with suppress(OSError):
            replace_file(path, msgspec.msgpack.encode(_Cache(VERSION, storable)))
    return present


def body_of(file: str) -> str:
    return _parse(file)[1]


def slug(name: str) -> str:
    """As it is typed after `/skill:`."""
    words = re.findall(r"\w+", unicodedata.normalize("NFC", name).lower())
    return "-".join(words)[:MAX_NAME_CHARS]


def _load(path: Path) -> dict[str, Entry]:
    with suppress(OSError, ValueError):
        cache = msgspec.msgpack.decode(path.read_bytes(), type=_Cache)
        return cache.entries if cache.version == VERSION else {}
    return {}


def _read(file: str, stamp: tuple[int, int, int] | None) -> Entry:
    path, declared = Path(file), is_skill_file(file)
    usual = slug(path.parent.name if declared else path.stem) or "skill"
    try:
        fields = _parse(file)[0]
    except InputError as error:
        return Entry(stamp, usual, problem=well_formed(str(error)) * declared)
    name, said = slug(fields.name) or usual, fields.description
    description = one_line(
        said if isinstance(said, str) else ", ".join(said), MAX_DESCRIPTION_CHARS
    )
    if not description:
        problem = well_formed(f"{file} has no `description` in its frontmatter; add one.")
        return Entry(stamp, name, problem=problem * declared)
    manual = fields.disable_model_invocation.lower() in ("true", "yes", "on", "1")
    return Entry(stamp, name, description, manual)


def _parse(file: str) -> tuple[_Fields, str]:
    from dexter.system.frontmatter import read_frontmatter

    return read_frontmatter(Path(file), _Fields, only_known=True)
