"""What an extension's `setup(api)` can do."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec
from msgspec import Struct

from dexter.agent import events, hooks
from dexter.agent.arguments import checker, spec_of
from dexter.agent.session.entries import Custom
from dexter.agent.tool import Tool, ToolSource
from dexter.ai.choice import ChooseLane, LaneModels, Router
from dexter.ai.model import Model
from dexter.ai.providers import Provider
from dexter.runtime.commands import Command, CommandHandler, Prompts
from dexter.runtime.lineage import Lineage
from dexter.runtime.session import Session
from dexter.runtime.system_prompt import Section
from dexter.runtime.ui import UI
from dexter.system import jsontext
from dexter.system.jsontext import JsonObject
from dexter.system.processes import Finished

H = TypeVar("H", bound=hooks.Hook)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


class Flag(Struct, frozen=True):
    description: str
    default: bool | str


class Renderer(Struct, frozen=True):
    owner: str
    call: Callable[[JsonObject], str] | None
    result: Callable[[events.ToolContent], str | None] | None


class Contributions(Struct):
    """All that one extension registered, or all of them together."""

    tools: dict[str, Tool] = {}
    tool_sources: dict[str, ToolSource] = {}
    commands: dict[str, Command] = {}
    flags: dict[str, Flag] = {}
    providers: dict[str, JsonObject] = {}
    routers: dict[str, Router] = {}
    renderers: dict[str, Renderer] = {}
    sections: dict[str, Section] = {}
    prompts: dict[str, Prompts] = {}
    handlers: list[tuple[type[hooks.Hook], str, hooks.Handler[hooks.Hook]]] = []
    listeners: list[tuple[str, events.Listener]] = []


class Host(Protocol):
    """The side of the API that exists once, for all extensions."""

    ui: UI
    project: Path | None
    lineage: Lineage
    remote: bool

    @property
    def session(self) -> Session: ...

    def flag(self, name: str) -> bool | str: ...

    def emit(self, event: events.Event) -> None: ...


class ExtensionAPI:
    """Register things inside `setup`. If it raises, nothing of the extension takes effect."""

    def __init__(self, name: str, host: Host, contributions: Contributions) -> None:
        self.name = name
        """The extension's path, or its function's name."""
        self._host = host
        self._contributions: Contributions | None = contributions

    def register_tool(self, tool: Tool) -> None:
        """Add a tool, or replace the built-in one of its name."""
        # Making the schemas of our own tools, most of which are never listed, would slow the start.
        ours = self.name.startswith("builtin:") and not isinstance(tool.parameters, dict)
        self._open.tools[tool.name] = tool if ours else checked(tool)

    def _register_tool_source(self, prefix: str, source: ToolSource) -> None:
        """For tools too many or too slow to name in `setup`. Their names start with `prefix`."""
        self._open.tool_sources[prefix] = source

    def register_command(self, name: str, handler: CommandHandler, description: str = "") -> None:
        """`/name rest` calls `handler(rest)`, which returns text for the user or a `Result`."""
        self._open.commands[_valid(name)] = Command(self.name, handler, description)

    def register_flag(self, name: str, description: str = "", default: bool | str = False) -> None:
        """Add `--name`: a switch if `default` is a bool, else a flag that takes a value."""
        self._open.flags[_valid(name.removeprefix("--"))] = Flag(description, default)

    def register_provider(self, name: str, provider: Mapping[str, object]) -> None:
        """Add a provider, written as in models.json. That file can still change it."""
        row: JsonObject = jsontext.loads(jsontext.encode(dict(provider)))
        msgspec.convert(row, Provider, strict=False)
        self._open.providers[name] = row

    def register_router(
        self, name: str, lanes: LaneModels, choose: ChooseLane, description: str = ""
    ) -> None:
        """Add `provider/id` as a model that reaches no server. Before each request `lanes()` names
        every lane's real model, and `choose(purpose, messages)` the lane that is to answer."""
        provider, _, id = name.lower().partition("/")
        model = Model(
            provider=_valid(provider), id=_valid(id), api="", base_url="", name=description
        )
        self._open.routers[str(model)] = Router(model, lanes, choose)

    def register_renderer(
        self,
        tool: str,
        *,
        call: Callable[[JsonObject], str] | None = None,
        result: Callable[[events.ToolContent], str | None] | None = None,
    ) -> None:
        """Say how a tool's arguments and result are shown to the user, as plain text."""
        self._open.renderers[tool] = Renderer(self.name, call, result)

    def register_section(self, name: str, provide: Callable[[bool], str]) -> None:
        """Add to the system prompt of a new session, which keeps that text for good. `provide` is
        told whether the model's window is small."""
        self._open.sections[_valid(name)] = Section(self.name, provide)

    def _register_prompts(self, name: str, prompts: Prompts) -> None:
        self._open.prompts[name] = prompts

    def on(self, hook: type[H], handler: hooks.Handler[H]) -> None:
        """Intercept one of the points in `dexter.hooks`."""
        if not (isinstance(hook, type) and issubclass(hook, hooks.Hook)):
            raise TypeError(f"{hook!r} is not a class of dexter.hooks")
        self._open.handlers.append((hook, self.name, handler))  # type: ignore[arg-type]

    def subscribe(self, listener: events.Listener) -> None:
        """Hear every event of `dexter.events`."""
        self._open.listeners.append((self.name, listener))

    @property
    def session(self) -> Session:
        """The open session. It exists from `SessionStart` on, not during `setup`."""
        return self._host.session

    @property
    def ui(self) -> UI:
        """Questions, statuses and widgets. They reach the user from `SessionStart` on."""
        return self._host.ui

    @property
    def project_folder(self) -> Path | None:
        """The project's `.dexter` folder, if there is one and it is trusted."""
        return self._host.project

    @property
    def is_child(self) -> bool:
        """Whether this agent is a subagent, or one task of a larger run."""
        return self._host.lineage.books is not None

    def flag(self, name: str) -> bool | str:
        """A flag's value. It is known from `SessionStart` on."""
        return self._host.flag(name.removeprefix("--"))

    def notify(self, message: str) -> None:
        """Tell the user something. The model does not see it."""
        self._host.emit(events.Notice(message, "info"))

    def remember(self, key: str, value: object) -> None:
        """Keep a JSON value in the session, unseen by the model. Prefix the key with your name."""
        self.session._conversation.log.append(Custom(key, jsontext.loads(jsontext.encode(value))))

    def recall(self, key: str) -> Any:
        """What was last remembered on the session's present branch, or None."""
        return self.session._conversation.log.view.customs.get(key)

    async def exec(
        self, argv: Sequence[str], *, cwd: Path | None = None, timeout: float = 60
    ) -> Finished:
        """Run a program without provider keys, in the sandbox if that is on. Not with --remote."""
        return await self.session._exec(argv, cwd, timeout)

    @property
    def _open(self) -> Contributions:
        if self._contributions is None:
            raise RuntimeError("register things inside setup(), not later")
        return self._contributions

    def _seal(self) -> None:
        self._contributions = None


def checked(tool: Tool) -> Tool:
    """Raises `ValueError` for one that a server would refuse."""
    _valid(tool.name)
    schema = spec_of(tool).parameters
    if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf"}:
        raise ValueError(f"the parameters of {tool.name} must be a plain object")
    if isinstance(tool.parameters, dict):
        checker(schema)
    return tool


def _valid(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(f"{name!r} is not a name: use up to 64 letters, digits, _ and -")
    return name


SetupFunction = Callable[[ExtensionAPI], object]
