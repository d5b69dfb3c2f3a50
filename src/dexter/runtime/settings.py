"""settings.json. Fields that we do not know are pi's or a later version's, and are ignored."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from dexter.agent.policy import Policy
from dexter.ai.model import ThinkingLevel
from dexter.guard.settings import PermissionSettings, SandboxSettings
from dexter.runtime.build_settings import BuildSettings
from dexter.runtime.keepalive_settings import KeepaliveSettings
from dexter.runtime.resource_files import anchored
from dexter.runtime.search_settings import SearchSettings
from dexter.runtime.swarm_settings import SubagentSettings, WorktreeSettings
from dexter.system.documents import read_document, update_document
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place

_ADDED_UP = {
    "skills",
    "prompts",
    "extensions",
    "allow",
    "ask",
    "deny",
    "writable",
    "readable",
    "hidden",
}


class ModelRouting(msgspec.Struct, frozen=True):
    """The lanes of `dexter/auto`, each as `provider/id[:thinking]`."""

    supervisor: str | None = None
    executer: str | None = None


class PackageEntry(msgspec.Struct, frozen=True):
    """A package with filters. One that is absent lets all through."""

    source: str
    skills: tuple[str, ...] | None = None
    prompts: tuple[str, ...] | None = None
    themes: tuple[str, ...] | None = None
    extensions: tuple[str, ...] | None = None
    autoload: bool = True


class Settings(Policy, frozen=True, kw_only=True):
    default_provider: str | None = None
    default_model: str | None = None
    default_thinking_level: ThinkingLevel = "medium"
    model_routing: ModelRouting = ModelRouting()
    image_model: str | None = None
    classifier_model: str | None = None
    default_tools: tuple[str, ...] | None = None
    shell_path: str | None = None
    shell_command_prefix: str = ""
    session_dir: str | None = None
    extensions: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    prompts: tuple[str, ...] = ()
    """Paths from the agent folder, and the switches of `runtime/resource_files.py`."""
    packages: tuple[str | PackageEntry, ...] = ()
    project_packages: tuple[str | PackageEntry, ...] = ()
    """Filled from a project's `packages`, whose paths and copies are its own."""
    theme: str = "light/dark"
    hide_thinking_block: bool = False
    notify_after_seconds: float = 20
    external_editor: str | None = None
    permissions: PermissionSettings = PermissionSettings()
    sandbox: SandboxSettings = SandboxSettings()
    checkpoints: bool = True
    subagents: SubagentSettings = SubagentSettings()
    build: BuildSettings = BuildSettings()
    keepalive: KeepaliveSettings = KeepaliveSettings()
    worktree: WorktreeSettings = WorktreeSettings()
    web_search: SearchSettings = SearchSettings()

    @property
    def has_packages(self) -> bool:
        return bool(self.packages or self.project_packages)

    @property
    def model(self) -> str | None:
        if self.default_model and self.default_provider:
            return f"{self.default_provider}/{self.default_model}"
        return self.default_model


def load_settings(project: Path | None = None) -> Settings:
    """The user's, under those in a trusted project's folder."""
    own = read_document(Place.SETTINGS.path, Settings)
    if project is None:
        return own
    path = project / Place.SETTINGS.value[0]
    checked, theirs = read_document(path, Settings), read_document(path, JsonObject)
    for kind in ("extensions", "skills", "prompts"):
        theirs[kind] = [anchored(entry, project) for entry in getattr(checked, kind)]
    theirs["projectPackages"] = theirs.pop("packages", ())
    theirs.pop("sessionDir", None)  # a session is found before its project is known
    theirs.pop("webSearch", None)  # or the user's key would go to the project's address
    if "defaultModel" in theirs:
        theirs.setdefault("defaultProvider", None)
    return msgspec.convert(_merged(msgspec.to_builtins(own), theirs), Settings, strict=False)


def _merged(under: JsonObject, over: JsonObject) -> JsonObject:
    merged = under | over
    for name in under.keys() & over:
        if isinstance(under[name], dict) and isinstance(over[name], dict):
            merged[name] = _merged(under[name], over[name])
        elif name in _ADDED_UP:
            merged[name] = [*under[name], *over[name]]
    return merged


def save_allow_rules(rules: Iterable[str]) -> None:
    def change(document: JsonObject) -> None:
        allowed = document.setdefault("permissions", {}).setdefault("allow", [])
        allowed += [rule for rule in rules if rule not in allowed]

    load_settings()  # a broken file is reported, not rewritten
    update_document(Place.SETTINGS.path, change)


def update_settings(**fields: object) -> None:
    """Fields are spelt as in the file. None removes one."""

    def change(document: JsonObject) -> None:
        document.update(fields)
        for name in [name for name, value in fields.items() if value is None]:
            del document[name]

    update_document(Place.SETTINGS.path, change)
