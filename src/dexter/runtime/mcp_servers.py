"""Which MCP servers a session has. They are settled once, at the top of a tree of agents, so that
no child starts a server that its parent would not."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from dexter.guard.trust import Trust
from dexter.system.documents import read_document
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.paths import PROJECT_MCP, Place, project_root

SECTION = "mcpServers"
MAX_SERVERS = 200
_SWITCHES = {"disabled", "enabled"}
_TRANSPORT = {"command", "url", "type"}


class Declared(Struct, frozen=True):
    entry: JsonObject
    """As it is written, and not yet checked."""
    file: Path | None = None
    """None for one that an editor has handed in."""
    switched_in: Path | None = None
    """The project's file, if that only turns the user's server on or off."""

    @property
    def of_project(self) -> bool:
        return self.file is not None and self.file.name == PROJECT_MCP

    @property
    def on(self) -> bool:
        return not self.entry.get("disabled") and self.entry.get("enabled") is not False


class McpServers(Struct):
    declared: dict[str, Declared] = {}
    problems: list[str] = []
    project_file: Path | None = None
    untrusted: dict[str, Declared] = {}
    """Those of the project's file, while it is not trusted."""
    digests: dict[str, str] = {}
    """Of that file, as it was read."""
    undecided: bool = False

    def inherited(self) -> "McpServers":
        return McpServers({name: one for name, one in self.declared.items() if one.on})

    def admit_project(self) -> None:
        for name, one in self.untrusted.items():
            own = self.declared.get(name)
            if own and own.file is None:
                continue
            if is_switch(one.entry):
                if own:
                    switched = own.entry | {"disabled": not one.on, "enabled": one.on}
                    self.declared[name] = Declared(switched, own.file, one.file)
            else:
                self.declared[name] = one
        self.untrusted, self.undecided = {}, False


def is_switch(entry: JsonObject) -> bool:
    """It names no server, and only turns the user's own on or off."""
    return entry.keys().isdisjoint(_TRANSPORT) and not entry.keys().isdisjoint(_SWITCHES)


def find_servers(
    cwd: Path, approve: bool | None, given: Mapping[str, JsonObject] = {}
) -> McpServers:
    """No fault in a file keeps a session from starting."""
    found, trusted = (McpServers(), False) if approve is False else projects_servers(cwd)
    found.declared = _read(Place.MCP.path, found.problems)
    found.declared |= {name: Declared(entry) for name, entry in given.items()}
    if approve or trusted:
        found.admit_project()
    return found


def projects_servers(cwd: Path) -> tuple[McpServers, bool]:
    """With all of them still as `untrusted`, and whether the user has accepted them."""
    found = McpServers(project_file=project_file(cwd))
    if not (file := found.project_file):
        return found, False
    try:
        trust = trust_of(file)
    except (InputError, OSError) as error:
        found.problems.append(f"{file} is not loaded: {error}")
        return found, False
    found.untrusted, found.digests = _read(file, found.problems), trust.files
    found.undecided = bool(found.untrusted) and trust.decision is None
    return found, bool(trust.decision)


def project_file(cwd: Path) -> Path | None:
    """The nearest one, from `cwd` up to the project's root."""
    root = project_root(cwd)
    files = (folder / PROJECT_MCP for folder in (cwd, *cwd.parents) if folder.is_relative_to(root))
    return next((file for file in files if os.path.isfile(file)), None)


def trust_of(file: Path) -> Trust:
    """Apart from `.dexter`, so that a changed server does not take the deny rules with it."""
    return Trust(file, [file])


def entries_in(file: Path) -> JsonObject:
    """Raises `InputError`."""
    document = read_document(file, JsonObject)
    entries = document.get(SECTION, None if "servers" in document else {})
    if not isinstance(entries, dict):
        raise InputError(f'{file} needs an object "{SECTION}"; put the servers in one.')
    if len(entries) > MAX_SERVERS:
        raise InputError(f"{file} has more than {MAX_SERVERS} servers; remove some.")
    return entries


def _read(file: Path, problems: list[str]) -> dict[str, Declared]:
    try:
        entries = entries_in(file)
    except InputError as error:
        problems.append(str(error))
        return {}
    wrong = [name for name, entry in entries.items() if not isinstance(entry, dict)]
    problems += (f"The MCP server {name} in {file} is not an object; correct it." for name in wrong)
    return {name: Declared(entry, file) for name, entry in entries.items() if name not in wrong}
