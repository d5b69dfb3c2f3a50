"""What installed packages offer: skills, prompt templates, themes and extensions."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from dexter.runtime.settings import Settings
from dexter.system.errors import InputError

Kind = Literal["skills", "prompts", "themes", "extensions"]
KINDS: tuple[Kind, ...] = ("skills", "prompts", "themes", "extensions")


def package_paths(kind: Kind, settings: Settings, project: Path | None) -> list[Path]:
    """The files of one kind, filtered, with those of a trusted project's packages first.

    A skill is given as its Markdown file, usually `SKILL.md`. `project` is a trusted `.dexter`
    folder. It never raises, warns or uses the network.
    """
    if not settings.has_packages:
        return []
    from dexter.runtime.packages.listing import in_effect

    paths = []
    for package in in_effect(settings, project):
        with suppress(InputError, OSError):  # the loader of extensions says why, once
            paths += package.paths(kind)
    return paths
