"""settings.json. Fields that we do not know are pi's or a later version's, and are ignored."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from dexter.agent.settings import AgentSettings
from dexter.ai.model import ThinkingLevel
from dexter.guard.settings import PermissionSettings, SandboxSettings
from dexter.runtime.feature_settings import (
    BuildSettings,
    KeepaliveSettings,
    SearchSettings,
    SubagentSettings,
    WorktreeSettings,
)
from dexter.runtime.resource_files import anchored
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
    """The model for every request that is not the executer's."""
    executer: str | None = None
    """The model for summaries, and from a successful edit or write until your next message."""


class PackageEntry(msgspec.Struct, frozen=True):
    """A package with filters. One that is absent lets all through."""

    source: str
    """Where the package comes from, as `dexter install` takes it."""
    skills: tuple[str, ...] | None = None
    """Filters for its skills. Without any all load, and with an empty list none."""
    prompts: tuple[str, ...] | None = None
    """Filters for its prompt templates."""
    themes: tuple[str, ...] | None = None
    """Filters for its themes."""
    extensions: tuple[str, ...] | None = None
    """Filters for its extensions."""
    autoload: bool = True
    """If false, only what the filters name loads, or in a project they amend your own entry's."""


class Settings(AgentSettings, frozen=True, kw_only=True):
    default_provider: str | None = None
    """The provider of `defaultModel`."""
    default_model: str | None = None
    """The model when there is no `--model`."""
    default_thinking_level: ThinkingLevel = "medium"
    """The thinking level when neither a flag, the model's name nor the session gives one."""
    model_routing: ModelRouting = ModelRouting()
    """The two models of `dexter/auto`, each as `provider/id[:thinking]`."""
    image_model: str | None = None
    """The model that generates images."""
    classifier_model: str | None = None
    """The model that classifies text."""
    default_tools: tuple[str, ...] | None = None
    """The tools when there is no `--tools`, as a list of what that takes."""
    shell_path: str | None = None
    """The POSIX shell of the `bash` tool. By default the `bash` on `PATH`, else `/bin/sh`."""
    shell_command_prefix: str = ""
    """Shell source that runs before each command."""
    session_dir: str | None = None
    """The folder for sessions, as `--session-dir`. A project cannot set it."""
    extensions: tuple[str, ...] = ()
    """Paths of more extensions, and the switches `-name`, `+name` and `!glob`."""
    skills: tuple[str, ...] = ()
    """Paths of more skills, and the switches `-name`, `+name` and `!glob`."""
    prompts: tuple[str, ...] = ()
    """Paths of more prompt templates, and the switches `-name`, `+name` and `!glob`."""
    packages: tuple[str | PackageEntry, ...] = ()
    """The packages that `dexter install` has added: each a source, or an object with filters."""
    project_packages: tuple[str | PackageEntry, ...] = ()
    """Not a setting: it is filled from a project's `packages`."""
    theme: str = "light/dark"
    """The terminal UI's theme, or `LIGHT/DARK` for two that follow the terminal's background."""
    hide_thinking_block: bool = False
    """Whether the terminal UI folds thinking."""
    notify_after_seconds: float = 20
    """The terminal UI notifies you when work of this length ends. 0 means never."""
    external_editor: str | None = None
    """The command that Ctrl+G runs. By default `$VISUAL`, `$EDITOR` or `vi`."""
    permissions: PermissionSettings = PermissionSettings()
    """Which tool calls run, need approval or are refused."""
    sandbox: SandboxSettings = SandboxSettings()
    """What confines the agent's commands."""
    checkpoints: bool = True
    """Whether snapshots are taken for `/rewind`."""
    subagents: SubagentSettings = SubagentSettings()
    """The bounds on subagents and other tasks."""
    build: BuildSettings = BuildSettings()
    """For `dexter build`."""
    keepalive: KeepaliveSettings = KeepaliveSettings()
    """For `dexter keepalive`. Each field has a flag of its name."""
    worktree: WorktreeSettings = WorktreeSettings()
    """How a new worktree is prepared."""
    web_search: SearchSettings = SearchSettings()
    """The service behind `web_search`. A project cannot set it."""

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
    own = replace(read_document(Place.SETTINGS.path, Settings), project_packages=())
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
