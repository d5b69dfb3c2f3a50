"""The files in which people tell an agent how to work."""

import os
from contextlib import suppress
from pathlib import Path

from dexter.system.files import read_user_text
from dexter.system.paths import agent_dir

_NAMES = ("agents.override.md", "agents.md", "claude.md")
MAX_INSTRUCTION_BYTES = 1024 * 1024


def read_instructions(path: Path) -> str:
    """The file's text, or nothing if there is no such file."""
    return read_user_text(path, MAX_INSTRUCTION_BYTES).strip() if os.path.isfile(path) else ""


def project_instructions(cwd: Path) -> str:
    """One file from each folder: the agent folder, then from the root down to `cwd`."""
    found = filter(None, map(context_file, (agent_dir(), *reversed(cwd.parents), cwd)))
    distinct = {path.resolve(): path for path in found}.values()
    texts = ((path, read_instructions(path)) for path in distinct)
    return "\n\n".join(
        f'<instructions from="{path}">\n{text}\n</instructions>' for path, text in texts if text
    )


def context_file(folder: Path) -> Path | None:
    with suppress(OSError):
        present = sorted(name for name in os.listdir(folder) if name.lower() in _NAMES)
        for name in sorted(present, key=lambda name: _NAMES.index(name.lower())):
            if (folder / name).is_file():
                return folder / name
    return None
