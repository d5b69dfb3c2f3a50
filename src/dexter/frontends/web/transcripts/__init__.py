"""Which transcripts the page may read. It knows each by an id that tells nothing of a path."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from dexter.autonomy.trail import reading
from dexter.frontends.web.projects import projects
from dexter.frontends.web.routing import Missing
from dexter.runtime.settings import load_settings
from dexter.swarm.fanout import saved
from dexter.system.paths import Place

_ID_CHARS = 20
_ID = re.compile(rf"[0-9a-f]{{{_ID_CHARS}}}")
_paths: dict[str, Path] = {}
"""It saves a search, and finds a file that does not exist yet. It grants nothing."""
_vouched: set[Path] = set()


def id_of(path: Path | str) -> str:
    id = hashlib.sha256(os.fsencode(path)).hexdigest()[:_ID_CHARS]
    _paths[id] = Path(path)
    return id


def path_of(id: str, here: Path) -> Path:
    """The file may not exist yet. This can take a while, so call it in a thread."""
    if id not in _paths and _ID.fullmatch(id):
        any(id_of(path) == id for path in _all(here))
    if (path := _paths.get(id)) and not path.is_symlink():
        if path in _vouched or _in_our_folders(path, here):
            return path
        _vouched.update(_named())
        if path in _vouched:
            return path
    raise Missing("Dexter has no such transcript; it may have been deleted.")


def chosen_folders(here: Path) -> set[Path]:
    """What the setting `sessionDir` comes to in each project."""
    if not (chosen := os.path.expanduser(load_settings().session_dir or "")):
        return set()
    return {project.folder / chosen for project in projects(here)}


def _in_our_folders(path: Path, here: Path) -> bool:
    folder = Path(os.path.realpath(path.parent))
    if folder.parent in (Place.SESSIONS.path.resolve(), Place.SUBAGENTS.path.resolve()):
        return True
    return folder in {chosen.resolve() for chosen in chosen_folders(here)}


def _all(here: Path) -> Iterator[Path]:
    for place in (Place.SESSIONS, Place.SUBAGENTS):
        yield from place.path.glob("*/*.jsonl")
    for folder in chosen_folders(here):
        yield from folder.glob("*.jsonl")
    yield from _named()


def _named() -> Iterator[Path]:
    """A run can be told to keep its transcripts anywhere."""
    for trail in reading.summaries():
        started = (agent.started for agent in reading.work(trail.id).agents)
        yield from (Path(agent.transcript) for agent in started if agent.transcript)
    yield from saved.transcripts()
