"""A loop's run on one branch, and the processes that worked on it there."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dexter.autonomy.repository import Repository
from dexter.autonomy.trail import reading
from dexter.autonomy.trail.state import Summary
from dexter.system.paths import project_root

_REMEMBERED_FOLDERS = 1024


class Version(Struct, frozen=True):
    repository: Repository
    kind: Literal["build", "keepalive", "vortex"]
    run: str
    branch: str
    first: bool
    """The run was started on this branch."""
    trails: list[Summary]
    """The oldest first. There are none if only git knows of it."""

    @property
    def id(self) -> str:
        return self.run if self.first else f"{self.run}:{self.branch}"

    @property
    def folder(self) -> str:
        """Where it was last started, from the top of the checkout."""
        return _inside(self.trails[-1].opened.cwd) if self.trails else ""


def versions_of(
    repository: Repository, trails: Iterable[Summary], builds: Mapping[str, str]
) -> list[Version]:
    """`trails` are the repository's, and `builds` are the runs of its branches by their records."""
    found: dict[tuple[str, str], Version] = {}
    homes: dict[str, str] = {}
    for trail in trails:
        if (placed := trail.placed) and (run := placed.run) and trail.opened.loop != "promote":
            kind, branch = trail.opened.loop, placed.branch
            home = homes.setdefault(run, f"dex/{run}" if kind == "build" else branch)
            fresh = Version(repository, kind, run, branch, branch == home, [])
            found.setdefault((run, branch), fresh).trails.append(trail)
    for branch, run in builds.items():
        fresh = Version(repository, "build", run, branch, branch == f"dex/{run}", [])
        found.setdefault((run, branch), fresh)
    return list(found.values())


def id_of(trail: Summary) -> str | None:
    """Of the version on which that process works, once it has one."""
    if not (trail.placed and trail.run):
        return None
    nowhere = Repository(Path(), Path())
    found = versions_of(nowhere, reading.of_run(trail.run), {})
    return next((each.id for each in found if each.branch == trail.placed.branch), None)


def inside(cwd: Path | str) -> str:
    """From the top of its checkout."""
    folder = Path(cwd).resolve()
    return "".join(f"{part}/" for part in folder.relative_to(project_root(folder)).parts)


_inside = lru_cache(_REMEMBERED_FOLDERS)(inside)
