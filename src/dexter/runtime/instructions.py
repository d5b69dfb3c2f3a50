"""The files in which people tell an agent how to work."""

import os
from pathlib import Path

from dexter.guard.places import real
from dexter.system import lookups
from dexter.system.errors import InputError
from dexter.system.files import as_text, read_user_text, within_limit
from dexter.system.machine import LOCAL, Machine
from dexter.system.paths import agent_dir

_NAMES = ("agents.override.md", "agents.md", "claude.md")
MAX_INSTRUCTION_BYTES = 1024 * 1024


def read_instructions(path: Path) -> str:
    """The file's text, or nothing if there is no such file."""
    return read_user_text(path, MAX_INSTRUCTION_BYTES).strip() if os.path.isfile(path) else ""


def project_instructions(cwd: Path, machine: Machine = LOCAL) -> str:
    """One file from each folder: the agent folder, then from the root down to `cwd`."""
    own = {real(path): (path, LOCAL) for path in lookups.first_named([agent_dir()], _NAMES)}
    found = machine.ask(lookups.first_named, [*reversed(cwd.parents), cwd], _NAMES)
    machine.foresee(found)
    theirs = {real(path, machine): (path, machine) for path in found}
    files = [*own.values(), *theirs.values()] if machine.host else (own | theirs).values()
    texts = ((path, _text(path, holder)) for path, holder in files)
    return "\n\n".join(
        f'<instructions from="{path}">\n{text}\n</instructions>' for path, text in texts if text
    )


def _text(path: Path, machine: Machine) -> str:
    try:
        data = machine.head(path, MAX_INSTRUCTION_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read {path} ({error.strerror}); check its permissions."
        ) from error
    return as_text(within_limit(data, MAX_INSTRUCTION_BYTES, str(path)), str(path)).strip()


def context_file(folder: Path) -> Path | None:
    return next(iter(lookups.first_named([folder], _NAMES)), None)
