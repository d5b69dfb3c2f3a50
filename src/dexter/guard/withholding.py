"""A search through a folder must not show what a direct read would have asked about."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from dexter.guard.effects import Effect, Reads
from dexter.guard.places import real
from dexter.system.machine import LOCAL, Machine
from dexter.system.patterns import lazy

_LEADING_PATH = lazy(r"^([^:\n\0]{1,512}):", re.MULTILINE)
_LINE_NUMBER = lazy(r"^\d+[:-]")
MAX_LISTED = 500
"""Entries at the top of searched folders, among which files are also known by their lines."""
MAX_KNOWN_BYTES = 64 * 1024
_MIN_KNOWN_CHARS = 8
"""A shorter line could be any file's."""


def screen_for(
    effects: Iterable[Effect], cwd: Path, may_read: Callable[[Path], bool], machine: Machine = LOCAL
) -> Callable[[str], str]:
    """Takes the lines of guarded files out of the output of a call that was let run. For another
    machine, use the screen within `consult`."""
    reads = [effect for effect in effects if isinstance(effect, Reads)]
    searched = [read.path for read in reads if read.below]
    bases = {cwd, *searched, *(folder.parent for folder in searched)}

    def guarded(name: str) -> bool:
        files = (base / name for base in bases if machine.isfile(base / name))
        return any(not (may_read(file) or approved(real(file, machine))) for file in files)

    def approved(file: Path) -> bool:
        named = (real(read.path, machine) for read in reads if not may_read(read.path))
        return any(map(file.is_relative_to, named))

    @cache
    def known_lines() -> dict[str, str]:
        """With their files' names, for output that names no files, as that of `grep -rh`."""
        found: dict[str, str] = {}
        files = list(map(Path, machine.entries(searched, MAX_LISTED))) if searched else []
        machine.foresee(files)
        for file in files:
            with suppress(OSError):
                if guarded(str(file)):
                    text = machine.head(file, MAX_KNOWN_BYTES).decode("utf-8-sig", "replace")
                    lines = map(str.strip, text.splitlines())
                    found |= {line: file.name for line in lines if len(line) >= _MIN_KNOWN_CHARS}
        return found

    def screen(text: str) -> str:
        leading = set(_LEADING_PATH.findall(text)) if reads else set()
        machine.foresee(base / name for base in bases for name in leading)
        if names := set(filter(guarded, leading)):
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


def _bare(line: str) -> str:
    return _LINE_NUMBER.sub("", line).strip()
