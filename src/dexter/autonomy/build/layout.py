"""A build's files, from its folder. The documents are where spec-kit has them."""

import re
from pathlib import Path

from dexter.system.aside import obstacles
from dexter.system.errors import InputError
from dexter.system.paths import PROJECT_DIR

GOAL = f"{PROJECT_DIR}/goal.md"
MANIFEST = f"{PROJECT_DIR}/feature-manifest.json"
SPECS = "specs"
SURVEY = f"{SPECS}/survey.md"
CLARIFICATIONS = f"{SPECS}/clarifications.md"
CONSTITUTION = ".specify/memory/constitution.md"
SPEC, PLAN, TASKS, LEARNINGS = "spec.md", "plan.md", "tasks.md", "learnings.md"
MAX_DOCUMENT_BYTES = 1024 * 1024
_NUMBERED = re.compile(r"(\d{3,})-")


def is_document(name: str) -> bool:
    """Whether it is one that a stage writes."""
    parts = name.split("/")
    in_feature = len(parts) > 2 and parts[0] == SPECS and _NUMBERED.match(parts[1])
    return bool(in_feature) or name in (GOAL, MANIFEST, SURVEY, CLARIFICATIONS, CONSTITUTION)


def require_room(cwd: Path) -> None:
    """No agent could write a document below a file, and none is read through a link."""
    for name in (GOAL, CLARIFICATIONS, CONSTITUTION):
        for obstacle in set(obstacles(cwd, name)) - {name}:
            raise InputError(
                f"{cwd / obstacle} is a file or a link, and a build keeps its documents in a "
                "folder of that name; rename it."
            )


def new_feature_folder(cwd: Path, name: str, taken: list[str]) -> str:
    """Numbered after those on disk, and those that are `taken`."""
    names = [path.name for path in (cwd / SPECS).glob("*")] + [Path(t).name for t in taken]
    highest = max((int(found[1]) for n in names if (found := _NUMBERED.match(n))), default=0)
    return f"{SPECS}/{highest + 1:03}-{name}"
