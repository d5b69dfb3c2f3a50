"""What can be brought over from pi's folder. It only reads there, and what Dexter has stays."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct

from dexter.agent.session.store import read_header
from dexter.ai import catalog
from dexter.ai.login import stored
from dexter.ai.providers import Provider
from dexter.ai.wire import PROTOCOLS
from dexter.runtime import mcp_servers
from dexter.runtime.instructions import context_file
from dexter.runtime.packages.sources import parse_source
from dexter.runtime.resource_files import anchored
from dexter.runtime.settings import Settings
from dexter.system.documents import read_document, update_document
from dexter.system.errors import InputError
from dexter.system.files import copy_new
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place, agent_dir, session_folder

_KNOWN = {field.encode_name for field in msgspec.structs.fields(Settings)}
_DEFAULTS = ("defaultProvider", "defaultModel")
_SHARED_TOOLS = {"read", "write", "edit", "bash", "grep", "find", "ls"}
_FILES = (Place.SYSTEM_PROMPT, Place.APPENDED_PROMPT, Place.KEYBINDINGS)
_OURS = "Dexter has its own"
_SIGNED_IN = "Renewing a copied login can sign pi out, so use `dexter login`"
_Entries = dict[str, JsonObject]


class _Models(Struct):
    providers: _Entries = {}


class Plan:
    """Raises `InputError` if a document of either program is damaged."""

    def __init__(self, folder: Path) -> None:
        if not os.path.isdir(folder):
            raise InputError(f"There is no folder {folder}; name pi's with --from.")
        if folder.resolve() == agent_dir().resolve():
            raise InputError(f"{folder} is Dexter's own folder; name pi's with --from.")
        self.folder = folder
        self.left: dict[str, list[str]] = {}
        """What stays behind, by the reason."""
        self.providers = dict(self._providers())
        self.keys = dict(self._keys())
        self.servers = dict(self._servers())
        written = read_document(self._theirs(Place.SETTINGS), JsonObject)
        named = written.get("extensions", [])
        if isinstance(named, list) and any(self._theirs(Place.EXTENSIONS).glob("[!.]*")):
            # They load from where they are, beside the packages and files that they use.
            written["extensions"] = [Place.EXTENSIONS.value[0], *named]
        self.settings = dict(self._settings(written))
        self.files = dict(self._files())
        self.sessions = dict(self._sessions(written.get("sessionDir")))
        """Both give the source of each new file."""

    @property
    def empty(self) -> bool:
        entries = self.providers, self.keys, self.servers, self.settings
        return not any((*entries, self.files, self.sessions))

    def carry_out(self) -> None:
        """Settings come last, since they refer to the rest. After a kill, a new plan goes on."""
        for target, source in (self.sessions | self.files).items():
            copy_new(source, target)
        if self.keys:
            stored.rewrite(partial(_add, "", self.keys))
        for place, section, new in (
            (Place.MODELS, "providers", self.providers),
            (Place.MCP, mcp_servers.SECTION, self.servers),
            (Place.SETTINGS, "", self.settings),
        ):
            if new:
                update_document(place.path, partial(_add, section, new))

    def _providers(self) -> Iterator[tuple[str, JsonObject]]:
        ours = read_document(Place.MODELS.path, _Models).providers
        for name, row in read_document(self._theirs(Place.MODELS), _Models).providers.items():
            if name in ours:
                self._leave(f"the provider {name}", _OURS * (ours[name] != row))
            elif not _fits(row, Provider):
                self._leave(f"the provider {name}", "Dexter cannot read the value")
            elif _usable(name, row):
                yield name, row
            else:
                self._leave(f"the provider {name}", "Dexter lacks the provider or its protocol")

    def _keys(self) -> Iterator[tuple[str, JsonObject]]:
        ours = read_document(Place.AUTH.path, _Entries)
        for name, entry in read_document(self._theirs(Place.AUTH), _Entries).items():
            if entry.get("type") == "oauth" and name == "openrouter":  # its sign-in gives a key
                entry = {"type": "api_key", "key": entry.get("access")}
            if name in ours:
                self._leave(f"the key of {name}", _OURS * (ours[name] != entry))
            elif entry.get("type") != "api_key":
                self._leave(f"the login to {name}", _SIGNED_IN)
            elif _fits(entry, stored.Login):
                yield name, entry
            else:
                self._leave(f"the key of {name}", "Dexter cannot read the value")

    def _servers(self) -> Iterator[tuple[str, JsonObject]]:
        ours = mcp_servers.entries_in(Place.MCP.path)
        if (self.folder / "mcp-auth.json").exists():
            self._leave("mcp-auth.json", _SIGNED_IN.replace("dexter login", "dexter mcp login"))
        for name, entry in mcp_servers.entries_in(self._theirs(Place.MCP)).items():
            if name in ours:
                self._leave(f"the MCP server {name}", _OURS * (ours[name] != entry))
            elif not isinstance(entry, dict):
                self._leave(f"the MCP server {name}", "Dexter cannot read the value")
            elif entry.get("auth"):
                self._leave(f"the MCP server {name}", "Dexter sends no provider's key to a server")
            else:
                yield name, entry

    def _settings(self, written: JsonObject) -> Iterator[tuple[str, object]]:
        ours = read_document(Place.SETTINGS.path, JsonObject)
        for name, value in written.items():
            if name not in _KNOWN:
                self._leave(name, "Dexter has no such setting")
            elif not _fits({name: value}, Settings):
                self._leave(name, "Dexter cannot read the value")
            elif name in ours or (name in _DEFAULTS and "defaultModel" in ours):
                self._leave(name, _OURS * (ours.get(name) != self._rebased(name, value)))
            elif reason := self._objection(name, written):
                self._leave(name, reason)
            else:
                yield name, self._rebased(name, value)

    def _objection(self, name: str, written: JsonObject) -> str:
        """To a setting that would keep Dexter from starting, or have it write in pi's files."""
        if name == "sessionDir":
            return "Dexter keeps its own copies of the sessions"
        if name == "defaultTools":
            named = {tool.lstrip("+-") for tool in written[name] or ()}
            return "It names tools that Dexter lacks" * bool(named - _SHARED_TOOLS)
        if name in _DEFAULTS and (provider := str(written.get("defaultProvider") or "")):
            ours = read_document(Place.MODELS.path, _Models).providers
            if provider not in {*catalog.provider_rows(), *self.providers, *ours}:
                return "Dexter lacks the provider or its protocol"
        return ""

    def _rebased(self, name: str, value: object) -> object:
        """A relative path must still start at pi's folder."""
        if name in ("extensions", "skills", "prompts") and isinstance(value, list):
            return [anchored(entry, self.folder) for entry in value]
        if name == "packages" and isinstance(value, list):
            return [
                self._source(e) if isinstance(e, str) else e | {"source": self._source(e["source"])}
                for e in value
            ]
        return value

    def _source(self, text: str) -> str:
        with suppress(InputError):  # the package commands say what is wrong with it
            if (source := parse_source(text, self.folder)).kind == "path":
                return source.location
        return text

    def _files(self) -> Iterator[tuple[Path, Path]]:
        found = [*map(self._theirs, _FILES), context_file(self.folder)]
        for place in (Place.PROMPTS, Place.THEMES):
            found += sorted(self._theirs(place).glob("[!.]*"))
        for source in (path for path in found if path and path.is_file()):
            name = source.relative_to(self.folder)
            rival = context_file(agent_dir()) if source == context_file(self.folder) else None
            if os.path.lexists(target := rival or agent_dir() / name):
                same = target.is_file() and target.read_bytes() == source.read_bytes()
                self._leave(str(name), _OURS * (not same))
            else:
                yield target, source

    def _sessions(self, chosen: object) -> Iterator[tuple[Path, Path]]:
        sources = sorted(self._theirs(Place.SESSIONS).glob("*/*.jsonl"))
        if isinstance(chosen, str) and os.path.isabs(flat := os.path.expanduser(chosen)):
            sources += sorted(Path(flat).glob("*.jsonl"))
        for source in sources:
            try:
                target = session_folder(Path(read_header(source).cwd)) / source.name
            except InputError:
                self._leave(
                    source.name, "It is no version 3 session; pi upgrades one that it opens"
                )
                continue
            if not target.exists():
                yield target, source
            elif source.stat().st_mtime_ns > target.stat().st_mtime_ns:
                self._leave(source.name, "pi has added to it since it was brought over")

    def _theirs(self, place: Place) -> Path:
        return self.folder / place.value[0]

    def _leave(self, what: str, reason: str) -> None:
        """Without a reason, it has been brought over before."""
        if reason:
            self.left.setdefault(reason, []).append(what)


def _usable(name: str, row: JsonObject) -> bool:
    spoken = {str(one["api"]) for one in (row, *row.get("models", ())) if one.get("api")}
    return bool(spoken.intersection(PROTOCOLS)) if spoken else name in catalog.provider_rows()


def _fits(value: object, shape: object) -> bool:
    try:
        msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError:
        return False
    return True


def _add(section: str, new: JsonObject, document: JsonObject) -> None:
    holder = document.setdefault(section, {}) if section else document
    holder.update({name: value for name, value in new.items() if name not in holder})
