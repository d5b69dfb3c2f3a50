"""A search through a folder must not show what a direct read would have asked about."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

from dexter.guard.effects import Effect, Reads
from dexter.guard.places import real

_LEADING_PATH = re.compile(r"^([^:\n\0]{1,512}):", re.MULTILINE)
_LINE_NUMBER = re.compile(r"^\d+[:-]")
MAX_LISTED = 500
"""Entries at the top of searched folders, among which files are also known by their lines."""
MAX_KNOWN_CHARS = 64 * 1024
_MIN_KNOWN_CHARS = 8
"""A shorter line could be any file's."""


def screen_for(
    effects: Iterable[Effect], cwd: Path, may_read: Callable[[Path], bool]
) -> Callable[[str], str]:
    """Takes the lines of guarded files out of the output of a call that was let run."""
    reads = [effect for effect in effects if isinstance(effect, Reads)]
    searched = [read.path for read in reads if read.below]
    bases = {cwd, *searched, *(folder.parent for folder in searched)}

    def guarded(name: str) -> bool:
        files = (base / name for base in bases if os.path.isfile(os.path.join(base, name)))
        return any(not (may_read(file) or approved(real(file))) for file in files)

    def approved(file: Path) -> bool:
        named = (real(read.path) for read in reads if not may_read(read.path))
        return any(map(file.is_relative_to, named))

    @cache
    def known_lines() -> dict[str, str]:
        """With their files' names, for output that names no files, as that of `grep -rh`."""
        found: dict[str, str] = {}
        files = (file for folder in searched for file in _listed(folder))
        for file in islice(files, MAX_LISTED):
            with suppress(OSError):
                if guarded(str(file)):
                    with file.open(encoding="utf-8-sig", errors="replace") as stream:
                        lines = map(str.strip, stream.read(MAX_KNOWN_CHARS).splitlines())
                    found |= {line: file.name for line in lines if len(line) >= _MIN_KNOWN_CHARS}
        return found

    def screen(text: str) -> str:
        names = set(filter(guarded, set(_LEADING_PATH.findall(text)))) if reads else set()
        if names:
            starts = "|".join(map(re.escape, names))
            text = re.sub(rf"^(?:{starts})(?::|-\d+-).*\n?", "", text, flags=re.MULTILINE)
        if known := known_lines():
            owned = [(line, known.get(_bare(line))) for line in text.split("\n")]
            names.update(owner for _, owner in owned if owner)
            text = "\n".join(line for line, owner in owned if not owner)
        if not names:
            return text
        note = f"[Lines of {', '.join(sorted(names))} are withheld: reading needs approval.]"
        return "\n".join(filter(None, [text.rstrip("\n"), note]))

    return screen


def _listed(folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        yield from folder.iterdir()


def _bare(line: str) -> str:
    return _LINE_NUMBER.sub("", line).strip()
