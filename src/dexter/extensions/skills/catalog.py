"""Which skills there are. Of several with one name, the first in the order of `_places` counts."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dexter.extensions.skills import index
from dexter.extensions.skills.other_agents import Shared, users_folders
from dexter.runtime.resource_files import Found, Switches, paths_in, skill_files
from dexter.runtime.resources import package_paths
from dexter.runtime.settings import Settings
from dexter.system.errors import InputError
from dexter.system.paths import Place

Source = Literal["flag", "project", "settings", "user", "package", "learnt", "bundled"]
State = Literal["on", "manual", "off", "shadowed"]
BUNDLED = Path(__file__).with_name("bundled")


class Skill(Struct, frozen=True, gc=False):
    name: str
    description: str
    file: str
    source: Source
    state: State
    """Only the user can load one that is `manual`."""

    @property
    def path(self) -> Path:
        return Path(self.file)


class Sources(Struct, frozen=True):
    settings: Settings
    project: Path | None = None
    """A trusted `.dexter` folder."""
    shared: Sequence[Shared] = ()
    given: Sequence[Path] = ()
    discover: bool = True


class Catalog(Struct, frozen=True):
    found: list[Skill] = []
    """In any state."""
    usable: dict[str, Skill] = {}
    problems: list[str] = []


def scan(sources: Sources) -> Catalog:
    """As things are on disk now."""
    catalog, switches = Catalog(), Switches(sources.settings.skills)
    seen: set[tuple[int, int]] = set()
    for source, key, roots in _places(sources):
        files: list[Found] = []
        for root in roots:
            try:
                files += skill_files(root)
            except InputError as error:
                catalog.problems.append(str(error))
            if source in ("flag", "settings") and not os.path.exists(root):
                catalog.problems.append(f"{root} does not exist; correct its path.")
        entries, here = index.entries(key, files), dict[str, str]()
        for file, status in files:
            entry, identity = entries[file], (status.st_dev, status.st_ino)
            if identity in seen:  # a link to one that we have
                continue
            seen.add(identity)
            name, allowed = entry.name, source == "flag" or switches.allow(entry.name, file)
            if not entry.description:
                catalog.problems.extend([entry.problem] if entry.problem and allowed else [])
                continue
            state: State = "manual" if entry.manual else "on"
            state = "off" if not allowed else "shadowed" if name in catalog.usable else state
            catalog.found.append(skill := Skill(name, entry.description, file, source, state))
            if state in ("on", "manual"):
                catalog.usable[name], here[name] = skill, file
            elif state == "shadowed" and name in here:  # copies for several agents are usual
                catalog.problems.append(f"{file} has the name of {here[name]}; rename one.")
    return catalog


def _places(sources: Sources) -> Iterator[tuple[Source, str, Sequence[Path]]]:
    """Each with the key of its cache."""

    def each(source: Source, roots: Sequence[Path]) -> Iterator[tuple[Source, str, Sequence[Path]]]:
        return ((source, str(root), [root]) for root in roots)

    yield from each("flag", sources.given)
    if not sources.discover:
        return
    settings, project = sources.settings, sources.project
    yield from each("project", [project / Place.SKILLS.value[0]] if project else [])
    yield from each("project", [shared.folder for shared in sources.shared if shared.loads])
    yield from each("settings", paths_in(settings.skills)[::-1])  # a project's come last there
    yield from each("user", [Place.SKILLS.path, *users_folders()])
    yield "package", f"packages of {project}", package_paths("skills", settings, project)
    yield from each("learnt", [Place.LEARNT_SKILLS.path])
    yield from each("bundled", [BUNDLED])
