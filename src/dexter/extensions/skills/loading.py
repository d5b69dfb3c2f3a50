"""The three ways in which a skill is loaded: the `skill` tool, `/skill:name`, and `read`."""

import difflib
import os
from collections.abc import Iterable
from pathlib import Path

from dexter.agent.tool import ToolError
from dexter.extensions.skills.catalog import Skill
from dexter.extensions.skills.index import slug
from dexter.extensions.skills.library import Library, location
from dexter.guard.effects import Effect, Reads
from dexter.system.errors import InputError
from dexter.system.text import one_line


def effects(library: Library, name: str) -> Iterable[Effect]:
    skill = library.skills().get(slug(name))
    return [Reads(skill.path)] if skill else []


def for_model(library: Library, name: str) -> str:
    skills = library.skills()
    if not (skill := skills.get(slug(name))):
        offered = (known for known in skills.values() if known.state == "on")
        raise ToolError(f"{_unknown(name, offered)}; find one with tool_search.")
    if skill.state == "manual":
        raise ToolError(f"Only the user can load this skill, with /skill:{skill.name}.")
    try:
        return library.load(skill)
    except InputError as error:
        raise ToolError(str(error)) from error


def for_user(library: Library, name: str, request: str) -> str:
    skills = library.skills()
    if not (skill := skills.get(slug(name))):
        raise InputError(f"{_unknown(name, skills.values())}; see `dexter skills list`.")
    return f"{library.load(skill)}\n\n{request}".rstrip()


def count_read(library: Library, path: Path) -> None:
    real = os.path.realpath(path)
    if skill := next((s for s in library.skills().values() if location(s) == real), None):
        library.count(skill)


def _unknown(name: str, skills: Iterable[Skill]) -> str:
    near = difflib.get_close_matches(slug(name), [skill.name for skill in skills], 3)
    return f"There is no skill {one_line(name, 80)!r}" + f" (near: {', '.join(near)})" * bool(near)
