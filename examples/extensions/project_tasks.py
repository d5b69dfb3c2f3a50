"""Names the project's make targets and npm scripts in the system prompt, which saves a search."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from dexter import ExtensionAPI

MAX_TASKS = 20
NAME = r"[A-Za-z][\w:-]{0,39}"
"""A repository may be anyone's, so only plain names are taken from it."""


def tasks(folder: Path) -> Iterator[str]:
    if (makefile := folder / "Makefile").is_file():
        text = makefile.read_text("utf-8-sig", "replace")
        yield from (f"make {name}" for name in re.findall(r"(?m)^(\w[\w-]{0,39}) *:(?![:=])", text))
    if (package := folder / "package.json").is_file():
        scripts = json.loads(package.read_bytes()).get("scripts", {})
        yield from (f"npm run {name}" for name in scripts if re.fullmatch(NAME, name))


def setup(api: ExtensionAPI) -> None:
    def section(lean: bool) -> str:
        found = [] if lean else list(dict.fromkeys(tasks(api.session.cwd)))[:MAX_TASKS]
        return f"This project defines: {', '.join(found)}." if found else ""

    api.register_section("project-tasks", section)
