"""What installed packages offer: skills, prompt templates, themes and extensions."""

from pathlib import Path
from typing import Literal

from dexter.runtime.settings import Settings

Kind = Literal["skills", "prompts", "themes", "extensions"]


def package_paths(kind: Kind, settings: Settings, project: Path | None) -> list[Path]:
    """The files of one kind, filtered, with those of a trusted project's packages first.

    A skill is given as its Markdown file, usually `SKILL.md`. `project` is a trusted `.dexter`
    folder. It never raises, warns or uses the network.
    """
    return []
