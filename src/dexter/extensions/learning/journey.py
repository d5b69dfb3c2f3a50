"""`/journey`."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from dexter.extensions.learning.drawing import draw
from dexter.extensions.learning.graph import Graph, build
from dexter.extensions.learning.store import Heals
from dexter.extensions.memory.store import TARGETS, Contents, MemoryFile
from dexter.extensions.skills.catalog import Skill
from dexter.extensions.skills.library import library_of
from dexter.extensions.skills.usage import read_usage
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.session import Session
from dexter.system import jsontext
from dexter.system.errors import InputError
from dexter.system.text import one_line

T = TypeVar("T")


def answer(api: ExtensionAPI, text: str) -> str:
    match text.lower().split():
        case []:
            return draw(graph_of(api.session))
        case ["json"]:
            return jsontext.dumps(graph_of(api.session))
        case ["forget", id]:
            heals, signature = Heals(api.session.cwd), id.removeprefix("heal:")
            if signature not in heals.read():
                raise InputError(f"There is no heal {one_line(id)}; /journey shows their ids.")
            heals.change(signature, lambda heal: None)
            return f"The heal {one_line(signature)} is forgotten."
        case _:
            raise InputError("/journey takes nothing, `json`, or `forget` and a heal's id.")


def graph_of(session: Session) -> Graph:
    return graph_at(session.cwd, library_of(session).skills().values(), session._parts.bus.warn)


def graph_at(cwd: Path, skills: Iterable[Skill], warn: Callable[[str], None]) -> Graph:
    """As things are on disk now. One damaged file does not hide the rest."""

    def attempt(read: Callable[[], T], empty: T) -> T:
        try:
            return read()
        except InputError as error:
            warn(f"A part of the graph is left out: {error}")
            return empty

    return build(
        list(skills),
        attempt(read_usage, {}),
        {target: attempt(MemoryFile(target, cwd).read, Contents()) for target in TARGETS},
        attempt(Heals(cwd).read, {}),
    )
