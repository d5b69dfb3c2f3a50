"""Fetched packages on disk. Each copy is complete before a link is turned to it.

They all lie in the agent folder, a project's too, so no repository can bring its own copy.
"""

import hashlib
import os
import re
import shutil
from pathlib import Path

import msgspec
from msgspec import Struct

from dexter.runtime.packages.sources import Source
from dexter.system.documents import read_document
from dexter.system.paths import Place

VERSION = 1
FILES = "files"
_RECEIPT = "receipt.json"


class Receipt(Struct, frozen=True, rename="camel"):
    """Written once, with its copy."""

    release: str
    """A version or a commit."""
    resources: str | None = ""
    """The folder with its skills and the like, within `FILES`."""
    entry_points: dict[str, str] = {}
    libraries: dict[str, str] = {}
    """The version of each Python distribution in it."""
    python: str = ""
    """The interpreter that they were chosen for."""
    version: int = VERSION


class Slot:
    """The copies of one package in one scope, with a link for each version that was asked for."""

    def __init__(self, source: Source, project: Path | None) -> None:
        name = re.sub(r"[^\w.-]+", "-", source.name, flags=re.ASCII).strip("-.")[-60:]
        key = _digest(*source.identity, str(project or ""))
        self.folder = Place.PACKAGES.path / f"{source.kind}-{name}-{key}"
        extras = source.location.partition("[")[2] if source.kind == "pypi" else ""
        asked = source.version + extras
        self.link = self.folder / (f"at-{_digest(asked)}" if asked else "latest")
        """Paths through it outlast updates, as those in a session's prompt must."""

    def receipt(self) -> Receipt | None:
        """None if it is not installed."""
        if not (path := self.link / _RECEIPT).is_file() or not (self.link / FILES).is_dir():
            return None
        return read_document(path, Receipt, VERSION)

    def take(self, copy: Path, receipt: Receipt) -> None:
        """Move `copy` in and make it the current one."""
        (copy / _RECEIPT).write_bytes(msgspec.json.encode(receipt))
        self.folder.mkdir(exist_ok=True)
        name, before = os.urandom(6).hex(), self.link.resolve().name
        copy.rename(self.folder / name)
        (turned := self.folder / f"{name}.link").symlink_to(name)
        turned.replace(self.link)
        links = [path for path in self.folder.iterdir() if path.is_symlink() and not path.suffix]
        # A running session may still import from the copy before.
        kept = {before, *(path.name for path in links), *map(os.readlink, links)}
        for path in self.folder.iterdir():
            if path.name not in kept:
                path.unlink() if path.is_symlink() else shutil.rmtree(path, ignore_errors=True)

    def forget_other_versions(self) -> None:
        """Their copies go at the next change."""
        for path in self.folder.iterdir():
            if path.is_symlink() and path != self.link:
                path.unlink()

    def discard(self, bin: Path) -> None:
        """Moved first, so that a kill cannot leave half a package."""
        if self.folder.exists():
            self.folder.rename(bin / self.folder.name)


def _digest(*parts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()[:16]
