"""Finding the Markdown files of skills and prompt templates, and the settings that choose them.

Paths are strings here: a start may look at thousands, and `Path` would triple the time.
"""

import os
import stat
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from dexter.agent.skill_text import SKILL_FILE, is_skill_file
from dexter.system.errors import InputError
from dexter.system.paths import agent_dir

MAX_ENTRIES = 20_000
_SIGNS = ("!", "+", "-")
Found = tuple[str, os.stat_result]


def skill_files(root: Path) -> list[Found]:
    """Each `SKILL.md` below `root`, and the Markdown files directly in it. A skill's own folder is
    not searched further, and links are followed once."""
    found: list[Found] = []
    folders, seen, left = [str(root)], set(), MAX_ENTRIES
    for folder in folders:
        if own := _regular(f"{folder}/{SKILL_FILE}"):
            found.append(own)
            continue
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        entries = _entries(folder)
        if (left := left - len(entries)) < 0:
            raise InputError(f"{root} holds over {MAX_ENTRIES:,} entries; name a smaller folder.")
        texts = [e for e in entries if e.name.lower().endswith(".md")]
        if named := [e for e in texts if is_skill_file(e.name)]:
            found += _files(named[:1])
            continue
        found += _files(texts if folder == folders[0] else ())
        folders += (e.path for e in entries if e.name != "node_modules" and _is_folder(e))
    return found or _itself(root)


def template_files(root: Path) -> list[Found]:
    return _files(e for e in _entries(str(root)) if e.name.lower().endswith(".md")) or _itself(root)


def anchored(entry: str, folder: Path) -> str:
    """An entry of a list in settings, with its path made absolute. A name or a glob stays."""
    sign = entry[0] if entry.startswith(_SIGNS) else ""
    target = entry.removeprefix(sign)
    if not target.strip() or (sign and ("/" not in target or target.startswith("*"))):
        return entry
    return sign + os.path.normpath(folder / os.path.expanduser(target))


def paths_in(setting: Iterable[str], folder: Path | None = None) -> list[Path]:
    """The entries that add a file or a folder."""
    plain = (entry for entry in setting if entry.strip() and not entry.startswith(_SIGNS))
    return [Path(anchored(entry, folder or agent_dir())) for entry in plain]


class Switches:
    """The other entries: `!glob` turns off, and the last `-name` or `+name` overrules that. A path
    may stand for the name."""

    def __init__(self, setting: Sequence[str]) -> None:
        signed = [(e[0], anchored(e, agent_dir())[1:]) for e in setting if e.startswith(_SIGNS)]
        self._globs = [target for sign, target in signed if sign == "!"]
        self._exact = {t: (n, sign == "+") for n, (sign, t) in enumerate(signed) if sign != "!"}

    def allow(self, name: str, file: str) -> bool:
        if not (self._globs or self._exact):
            return True
        folder, _, base = file.rpartition("/")
        known_as = [name, file, base, *[folder, os.path.basename(folder)] * is_skill_file(file)]
        if said := [self._exact[key] for key in known_as if key in self._exact]:
            return max(said)[1]
        return not any(fnmatchcase(key, glob) for glob in self._globs for key in known_as)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((e for e in entries if e.name[0] != "."), key=lambda e: e.name)
    except (OSError, ValueError):
        return []


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _files(entries: Iterable[os.DirEntry[str]]) -> list[Found]:
    return [found for entry in entries if (found := _regular(entry.path))]


def _itself(root: Path) -> list[Found]:
    return [found] if (found := _regular(str(root))) else []


def _regular(path: str) -> Found | None:
    """Reading a pipe or a device might never end."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return (path, status) if stat.S_ISREG(status.st_mode) else None
