"""A search through a folder must not show what a direct read would have asked about."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from dexter.guard.effects import Effect, Reads
from dexter.guard.places import real

_LEADING_PATH = re.compile(r"^([^:\n\0]{1,512}):", re.MULTILINE)


def screen_for(
    effects: Iterable[Effect], cwd: Path, may_read: Callable[[Path], bool]
) -> Callable[[str], str]:
    """Takes the `path:text` lines of guarded files out of the output of a call that was let run."""
    reads = [effect for effect in effects if isinstance(effect, Reads)]
    searched = [read.path for read in reads if read.below]
    bases = {cwd, *searched, *(folder.parent for folder in searched)}

    def guarded(name: str) -> bool:
        files = (base / name for base in bases if os.path.isfile(os.path.join(base, name)))
        return any(not (may_read(file) or approved(real(file))) for file in files)

    def approved(file: Path) -> bool:
        named = (real(read.path) for read in reads if not may_read(read.path))
        return any(map(file.is_relative_to, named))

    def screen(text: str) -> str:
        names = sorted(filter(guarded, set(_LEADING_PATH.findall(text)))) if reads else []
        if not names:
            return text
        starts = "|".join(map(re.escape, names))
        kept = re.sub(rf"^(?:{starts})(?::|-\d+-).*\n?", "", text, flags=re.MULTILINE)
        note = f"[Lines of {', '.join(names)} are withheld: reading needs approval.]"
        return "\n".join(filter(None, [kept.rstrip("\n"), note]))

    return screen
