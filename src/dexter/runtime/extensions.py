"""Finding and loading extensions, and keeping their faults from ending the session."""

import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from dexter.agent import events
from dexter.agent.hooks import Hooks, ToolCall
from dexter.runtime import pi_files
from dexter.runtime.bus import Bus
from dexter.runtime.extension_api import Contributions, ExtensionAPI, SetupFunction
from dexter.runtime.lineage import Lineage
from dexter.runtime.options import ExtensionSource
from dexter.runtime.resource_files import Switches, paths_in
from dexter.runtime.session import Session
from dexter.runtime.settings import Settings
from dexter.runtime.ui import UI
from dexter.system import debuglog
from dexter.system.errors import InputError
from dexter.system.paths import Place

KIT = "builtin:kit"
# They lie in a layer above this one and are found by name, as a user's are by path.
BUILT_IN = {
    "builtin:tool-search": "dexter.extensions.tool_search",
    "builtin:skills": "dexter.extensions.skills",
    "builtin:templates": "dexter.extensions.templates",
    "builtin:memory": "dexter.extensions.memory",
    "builtin:learning": "dexter.extensions.learning",
    "builtin:plan-mode": "dexter.extensions.plan_mode",
    "builtin:goal": "dexter.extensions.goal",
    "builtin:cron": "dexter.extensions.cron",
    "builtin:vortex": "dexter.extensions.vortex",
    "builtin:subagents": "dexter.extensions.subagents",
    "builtin:handoff": "dexter.extensions.handoff",
    "builtin:routing": "dexter.extensions.routing",
    "builtin:local": "dexter.extensions.local",
    "builtin:media": "dexter.extensions.media",
    "builtin:mcp": "dexter.extensions.mcp",
    "builtin:codemode": "dexter.extensions.codemode",
    KIT: "dexter.extensions.kit",
}
LOCAL_ONLY = {
    "builtin:learning": ("learn", "journey"),
    "builtin:cron": ("cron",),
    "builtin:vortex": (),
    "builtin:media": (),
}
"""They open the project's files themselves, so `--remote` turns them off. With their commands."""
PI_BRIDGE = "builtin:pi-bridge"
"""It loads by itself, and only where one of pi's extensions is found."""
_ALWAYS = ("builtin:handoff", "builtin:skills", "builtin:templates")
"""The first holds the caps, and the others have flags of their own, as in pi."""
_KINDS = (
    *("tools", "tool_sources", "commands", "flags", "providers", "routers", "renderers"),
    *("sections", "prompts"),
)


class Extensions:
    """The extensions of one session."""

    def __init__(
        self,
        settings: Settings,
        given: Sequence[ExtensionSource],
        discover: bool,
        project: Path | None,
        lineage: Lineage,
        cwd: Callable[[], Path] = Path.cwd,
        remote: bool = False,
    ) -> None:
        """`project` is a trusted `.dexter` folder, and `cwd` tells where the session will work."""
        self.bus, self.ui, self.project, self.lineage = Bus(), UI(), project, lineage
        self.all, self.remote = Contributions(), remote
        self.owners: dict[tuple[str, str], str] = {}
        """The extension behind each kind and name of thing."""
        self.hooks = Hooks(self.bus.warn)
        self.closing = ExitStack()
        """Close it if no session will be opened, to end at once what loading has started."""
        self._loaded: set[str] = set()
        self._for_pi: dict[Path, None] = {}
        self._session: Session | None = None
        self._values: Mapping[str, bool | str] | None = None
        self._load_built_in(given, discover)
        if project:
            sys.dont_write_bytecode = True  # a new file there would end the trust
        self._load_users(settings, [source for source in given if source not in BUILT_IN], discover)
        # Last, so that Node is kept from the keys of providers that the others have added.
        if files := [path for path in self._for_pi if str(path) not in lineage.needless]:
            bridge = importlib.import_module("dexter.extensions.pi_bridge")
            for name, setup in bridge.setups(files, cwd(), self):
                self._load(name, setup)
        for name in sorted({*lineage.guards} - self._loaded):  # gone, broken or no longer trusted
            self._load(name, _refuse_all)

    def set_flags(self, values: Mapping[str, bool | str]) -> None:
        if unknown := values.keys() - self.all.flags.keys():
            raise InputError(f"No extension has the flag --{min(unknown)}; remove it.")
        self._values = {name: flag.default for name, flag in self.all.flags.items()} | dict(values)

    @property
    def optional(self) -> list[str]:
        """The tools, and the prefixes of sources, that the user did not ask for."""
        tools = [name for name in self.all.tools if self.owners["tools", name] in BUILT_IN]
        sources = self.all.tool_sources
        return tools + [key for key in sources if self.owners["tool_sources", key] == KIT]

    def flag(self, name: str) -> bool | str:
        if self._values is None:
            raise RuntimeError("flags are known from SessionStart on, not inside setup()")
        return self._values[name]

    @property
    def session(self) -> Session:
        if self._session is None:
            raise RuntimeError("the session exists from SessionStart on, not inside setup()")
        return self._session

    @session.setter
    def session(self, session: Session) -> None:
        self._session = session

    def emit(self, event: events.Event) -> None:
        self.bus.emit(event)

    def _load_built_in(self, given: Sequence[ExtensionSource], discover: bool) -> None:
        for name, module in BUILT_IN.items():
            if self.remote and name in LOCAL_ONLY:
                if name in given:
                    raise InputError(
                        f"{name} needs a project on this machine; drop it or --remote."
                    )
                self._load(name, _refuse_commands)
            elif discover or name in given or name in _ALWAYS:
                self._load(name, importlib.import_module(module).setup)

    def _load_users(
        self, settings: Settings, given: Sequence[ExtensionSource], discover: bool
    ) -> None:
        if settings.has_packages:
            from dexter.runtime.packages.extensions import extensions

            # Their skills load without `discover` too, so their faults are told either way.
            for name, packaged in extensions(settings, self.project, self.bus.warn):
                if discover:
                    self._take(name, packaged)
        switches = Switches(settings.extensions)
        found = self._discovered(settings) if discover else ()
        found = (path for path in found if switches.allow(path.stem, str(path)))
        for source in dict.fromkeys([*found, *_named(given)]):
            self._take(getattr(source, "__qualname__", str(source)), source)

    def _discovered(self, settings: Settings) -> Iterator[Path]:
        yield from _modules_at(Place.EXTENSIONS.path)
        if self.project:
            yield from _modules_at(self.project / Place.EXTENSIONS.value[0])
        for path in paths_in(settings.extensions):
            if not os.path.exists(path):
                self.bus.warn(f"The extension {path} in settings.json does not exist.")
            yield from _modules_at(path)

    def _take(self, name: str, source: Path | SetupFunction) -> None:
        if isinstance(source, Path) and pi_files.is_script(source.name) and os.path.isfile(source):
            self._for_pi[source] = None
        else:
            self._load(name, source)

    def _load(self, name: str, source: Path | SetupFunction) -> None:
        added = Contributions()
        api = ExtensionAPI(name, self, added)
        try:
            setup = _import_setup(source) if isinstance(source, Path) else source
            if inspect.iscoroutinefunction(setup):
                raise TypeError("setup() cannot be async; await things in a SessionStart handler")
            setup(api)
        except (Exception, SystemExit) as error:
            self.bus.warn(f"The extension {name} did not load: {debuglog.record(error)}")
            return
        finally:
            api._seal()
        self._loaded.add(name)
        for kind in _KINDS:
            for key, value in getattr(added, kind).items():
                if (earlier := self.owners.get((kind, key))) and earlier not in BUILT_IN:
                    self.bus.warn(f"The extension {name} replaces {key!r} of {earlier}.")
                self.owners[kind, key] = name
                getattr(self.all, kind)[key] = value
        for hook, owner, handler in added.handlers:
            self.hooks.handlers.setdefault(hook, []).append((owner, handler))
        for owner, listener in added.listeners:
            self.bus.subscribe(listener, owner)


def _refuse_all(api: ExtensionAPI) -> None:
    reason = f"{api.name} guards the tool calls of the agent above, and did not load here."
    api.on(ToolCall, lambda call: call.replace(blocked=reason))


def _refuse_commands(api: ExtensionAPI) -> None:
    async def refuse(name: str, rest: str) -> str:
        raise InputError(f"/{name} needs a project on this machine; start Dexter there.")

    for name in LOCAL_ONLY[api.name]:
        api.register_command(name, partial(refuse, name), "Off with --remote")


def _named(sources: Sequence[ExtensionSource]) -> Iterator[Path | SetupFunction]:
    for source in sources:
        if callable(source):
            yield source
        elif found := _modules_at(Path(os.path.expanduser(source))):
            yield from found
        else:
            raise InputError(f"There is no extension at {source}; name its file or its folder.")


def _modules_at(path: Path) -> list[Path]:
    """A file, a package, or else the files and packages in a folder."""
    if os.path.isfile(path) or os.path.isfile(path / "__init__.py"):
        return [path.resolve()]
    if not os.path.isdir(path):
        return []
    found = pi_files.entry_files(path)
    if found and not any(path.glob("[!._]*.py")):
        return [file.resolve() for file in found]
    for inner in sorted(path.glob("[!._]*")):
        if inner.suffix == ".py" or os.path.isfile(inner / "__init__.py"):
            found.append(inner)
        else:
            found += [inner] if pi_files.is_script(inner.name) else pi_files.entry_files(inner)
    return [file.resolve() for file in found]


def _import_setup(path: Path) -> SetupFunction:
    name = f"dexter_extension_{os.urandom(4).hex()}"
    spec = importlib.util.spec_from_file_location(
        name, path / "__init__.py" if path.is_dir() else path
    )
    if spec is None or spec.loader is None:
        raise ImportError("it is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    setup: SetupFunction | None = getattr(module, "setup", None)
    if setup is None:
        raise ImportError("it has no setup(api) function")
    return setup
