"""What a package's folder offers, by its manifest or else by the names of its folders."""

import os
import posixpath
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from dexter.agent.skill_text import is_skill_file
from dexter.runtime.packages import patterns
from dexter.runtime.pi_files import INDEXES, MANIFEST, is_script
from dexter.runtime.resources import KINDS, Kind
from dexter.system.documents import read_document
from dexter.system.errors import InputError

MAX_ENTRIES = 50_000
MAX_DEPTH = 32
_ENDINGS = {"skills": ".md", "prompts": ".md", "themes": ".json", "extensions": ".py"}
_Entries = Annotated[tuple[Annotated[str, Meta(max_length=1000)], ...], Meta(max_length=1000)]


class _Declared(Struct, frozen=True):
    skills: _Entries | None = None
    prompts: _Entries | None = None
    themes: _Entries | None = None
    extensions: _Entries | None = None


class _Manifest(Struct, frozen=True):
    version: object = ""
    dependencies: object = None
    pi: _Declared = _Declared()
    dexter: _Declared = _Declared()


class Contents:
    """Names are relative to `root`. It may be read before its project is trusted, so the work is
    bounded."""

    def __init__(self, root: Path, single: str = "") -> None:
        self.root, self._single, self._left = root, single, MAX_ENTRIES
        self._folders: dict[str, dict[str, bool]] = {}
        declares = not single and (root / MANIFEST).is_file()
        self.manifest = read_document(root / MANIFEST, _Manifest) if declares else _Manifest()

    @classmethod
    def at(cls, path: Path) -> "Contents":
        """A file is one extension, as is a Python package, or a folder with just an index."""
        if path.is_file() or (path / "__init__.py").is_file():
            return cls(path.parent, path.name)
        whole, index = cls(path), [name for name in INDEXES if (path / name).is_file()]
        if index and whole.manifest.pi == _Declared() and not any(map(whole.of, KINDS)):
            whole.manifest = _Manifest(pi=_Declared(extensions=(index[0],)))
        return whole

    def of(self, kind: Kind) -> list[str]:
        found = self._declared(kind)
        if kind == "extensions":
            return [n for n in found if n.endswith(".py") or is_script(n) or self._is_module(n)]
        return [name for name in found if name.lower().endswith(_ENDINGS[kind])]

    def needs_node(self) -> bool:
        """Whether it has extensions for pi, in TypeScript or JavaScript."""
        return any(map(is_script, self.of("extensions")))

    def to_trust(self) -> list[Path]:
        """All that decides what it does, a skill's scripts included."""
        names = [name for kind in KINDS for name in self.of(kind)]
        skills = [name for name in names if is_skill_file(name)]
        names += [*map(posixpath.dirname, skills), *([] if self._single else [MANIFEST])]
        if self.needs_node() and not self._single:  # they can import any of these
            names += filter(is_script, self._descendants(""))
        return [self.root / name for name in dict.fromkeys(names) if name not in skills]

    def _declared(self, kind: Kind) -> list[str]:
        if self._single:
            return [self._single] * (kind == "extensions")
        entries = getattr(self.manifest.dexter, kind)
        if entries is None:
            by_folders = self.manifest.pi == _Declared()
            entries = self._usual(kind) if by_folders else getattr(self.manifest.pi, kind) or ()
        marked = [entry for entry in entries if entry.startswith(patterns.MARKS)]
        globs = (glob for e in entries if e not in marked for glob in patterns.alternatives(e))
        found = (name for g in globs for at in self._expanded(g) for name in self._at(at, kind))
        names = list(dict.fromkeys(found))
        self._spend(len(names) * len(marked) // 10)
        return patterns.narrowed(names, marked)

    def _usual(self, kind: Kind) -> list[str]:
        """Many skills are published alone, with their file at the top."""
        if kind != "skills" or os.path.isdir(self.root / kind):
            return [kind]
        return [name for name in self._children("") if is_skill_file(name)]

    def _expanded(self, glob: str) -> list[str]:
        parts = posixpath.normpath(glob).split("/")
        if parts[0] in ("", ".."):  # it leads out of the package
            return []
        found = [""]
        for part in parts:
            if part == "**":
                found = [name for at in found for name in self._descendants(at)]
            elif "*" in part or "?" in part:
                inside = (name for at in found for name in self._children(at))
                found = [name for name in inside if fnmatchcase(posixpath.basename(name), part)]
            elif part != ".":
                found = [posixpath.join(at, part) for at in found]
            found = list(dict.fromkeys(found))
            self._spend(len(found))
        return found

    def _at(self, name: str, kind: Kind) -> Iterator[str]:
        if os.path.isfile(self.root / name) or (kind == "extensions" and self._is_module(name)):
            yield name
        elif kind == "skills":
            yield from self._skills(name, loose=True)
        elif kind == "extensions":
            yield from self._extensions(name)
        else:
            yield from (one for one in self._descendants(name) if os.path.isfile(self.root / one))

    def _extensions(self, folder: str) -> list[str]:
        """As in pi, an index stands for its folder."""

        def index(of: str) -> list[str]:
            names = (posixpath.join(of, name) for name in INDEXES)
            return [name for name in names if name in self._children(of)][:1]

        shown = [c for c in self._children(folder) if posixpath.basename(c)[0] != "_"]
        found = [n for c in shown for n in ([] if self._is_module(c) else index(c)) or [c]]
        if own := index(folder):
            return [*own, *(name for name in found if not is_script(name))]
        return found

    def _skills(self, folder: str, loose: bool) -> Iterator[str]:
        children = self._children(folder)
        files = [name for name, is_folder in children.items() if not is_folder]
        if own := [name for name in files if is_skill_file(name)]:
            yield own[0]
            return
        for name, is_folder in children.items():
            if is_folder:
                yield from self._skills(name, loose=False)
            elif loose and posixpath.basename(name).lower() != "readme.md":
                yield name

    def _is_module(self, name: str) -> bool:
        return os.path.isfile(self.root / name / "__init__.py")

    def _descendants(self, name: str) -> Iterator[str]:
        yield name
        for child, is_folder in self._children(name).items():
            yield from self._descendants(child) if is_folder else [child]

    def _children(self, folder: str) -> dict[str, bool]:
        """The visible ones, each with whether it is a folder."""
        if folder not in self._folders:
            self._folders[folder] = self._listing(folder) if folder.count("/") < MAX_DEPTH else {}
        self._spend(len(self._folders[folder]) + 1)
        return self._folders[folder]

    def _listing(self, folder: str) -> dict[str, bool]:
        path = self.root / folder
        if not os.path.isdir(path) or (folder and _leads_back(path)):
            return {}
        with os.scandir(path) as entries:
            shown = [e for e in entries if e.name[0] != "." and e.name != "node_modules"]
        return {
            posixpath.join(folder, entry.name): os.path.isdir(entry)
            for entry in sorted(shown, key=lambda entry: entry.name)
            if os.path.isdir(entry) or os.path.isfile(entry)
        }

    def _spend(self, count: int) -> None:
        self._left -= count
        if self._left < 0:
            raise InputError(
                f"{self.root} has over {MAX_ENTRIES:,} files to look through; "
                f"name fewer in its {MANIFEST}."
            )


def _leads_back(path: Path) -> bool:
    return path.is_symlink() and path.parent.resolve().is_relative_to(path.resolve())
