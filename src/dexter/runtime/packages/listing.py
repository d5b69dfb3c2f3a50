"""The packages that settings name, and what each gives once its filters apply."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from dexter.runtime.packages import patterns
from dexter.runtime.packages.contents import Contents
from dexter.runtime.packages.sources import Source, parse_source
from dexter.runtime.packages.store import FILES, Receipt, Slot
from dexter.runtime.resources import Kind
from dexter.runtime.settings import PackageEntry, Settings
from dexter.system.errors import InputError
from dexter.system.paths import agent_dir

Entries = Sequence[str | PackageEntry]


class Package:
    def __init__(self, entry: PackageEntry, source: Source, project: Path | None) -> None:
        self.entry, self.source, self.project = entry, source, project
        self.slot = Slot(source, project)
        self.amendment: PackageEntry | None = None
        """A project's changes to the filters of the user's package."""

    def afresh(self) -> "Package":
        """For after a fetch."""
        return Package(self.entry, self.source, self.project)

    @cached_property
    def receipt(self) -> Receipt:
        """Raises `InputError` if the package is missing."""
        remove = f"`dexter remove{' -l' * bool(self.project)}`"
        if self.source.kind == "path":
            if not os.path.exists(self.source.location):
                raise InputError(f"It does not exist; restore it, or drop it with {remove}.")
            return Receipt("")
        if not (receipt := self.slot.receipt()):
            raise InputError(
                f"It is not installed; run `dexter install`, or drop it with {remove}."
            )
        return receipt

    @cached_property
    def contents(self) -> Contents | None:
        if (resources := self.receipt.resources) is None:
            return None
        if self.source.kind == "path":
            return Contents.at(Path(self.source.location))
        return Contents(self.slot.link / FILES / resources)

    def paths(self, kind: Kind) -> list[Path]:
        if not self.contents or (kind == "extensions" and self.source.kind == "pypi"):
            return []
        return [self.contents.root / name for name in self._chosen(kind, self.contents.of(kind))]

    def entry_points(self) -> dict[str, str]:
        points = self.receipt.entry_points
        return {name: points[name] for name in self._chosen("extensions", list(points))}

    def _chosen(self, kind: Kind, names: list[str]) -> list[str]:
        filters = getattr(self.entry, kind)
        if not self.entry.autoload:
            chosen = patterns.amended(names, [], filters or ())
        else:
            chosen = [] if filters == () else patterns.narrowed(names, filters or ())
        return patterns.amended(names, chosen, getattr(self.amendment, kind, None) or ())


def in_scope(entries: Entries, project: Path | None, warn: Callable[[str], None]) -> list[Package]:
    """Of two entries for one package, the first counts."""
    found: dict[tuple[str, str], Package] = {}
    for written in entries:
        entry = PackageEntry(written) if isinstance(written, str) else written
        try:
            source = parse_source(entry.source, project or agent_dir())
        except InputError as error:
            warn(f"In the packages of {project or agent_dir()}/settings.json, {error}")
        else:
            found.setdefault(source.identity, Package(entry, source, project))
    return list(found.values())


def in_effect(
    settings: Settings, project: Path | None, warn: Callable[[str], None] = lambda said: None
) -> list[Package]:
    """The project's, then those of the user's that they do not replace."""
    own = {package.source.identity: package for package in in_scope(settings.packages, None, warn)}
    theirs = []
    for package in in_scope(settings.project_packages, project, warn) if project else ():
        if not package.entry.autoload and package.source.identity in own:
            own[package.source.identity].amendment = package.entry
        else:
            own.pop(package.source.identity, None)
            theirs.append(package)
    return [*theirs, *own.values()]


def needing_trust(entries: Entries, project: Path) -> list[Path]:
    """What is loaded in place. A fetched package changes only at the user's command."""
    local = (p.source for p in in_scope(entries, project, lambda said: None))
    paths = (Path(source.location) for source in local if source.kind == "path")
    return [file for path in paths for file in Contents.at(path).to_trust()]
