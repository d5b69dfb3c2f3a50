"""One Node process for a session, and each extension in it as an extension of ours."""

import itertools
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import convert

from dexter.agent import events, hooks
from dexter.agent.result import Result
from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.extensions.pi_bridge import tools
from dexter.extensions.pi_bridge.announcer import ANNOUNCED, Announcer
from dexter.extensions.pi_bridge.interceptions import INTERCEPTIONS
from dexter.extensions.pi_bridge.link import ExtensionError, Link, NodeEnded
from dexter.extensions.pi_bridge.node import Node, Offer
from dexter.extensions.pi_bridge.outbox import Outbox
from dexter.extensions.pi_bridge.services import Services
from dexter.guard.environment import command_environment
from dexter.runtime.commands import Command
from dexter.runtime.extension_api import ExtensionAPI, checked
from dexter.runtime.extensions import Extensions
from dexter.system import debuglog, title
from dexter.system.errors import DexterError
from dexter.system.jsontext import JsonObject
from dexter.tools import bash

EVENTS = (*INTERCEPTIONS, *ANNOUNCED, "resources_discover")
# Before these, handlers have heard all that has happened, as they would have in pi.
_CAUGHT_UP = (hooks.Input, hooks.ToolCall, hooks.BeforeLeaving)


class Bridge:
    """Raises `DexterError` if there is no Node that can serve."""

    def __init__(self, paths: Sequence[str], cwd: Path, host: Extensions) -> None:
        self._host, self.serials = host, itertools.count(1)
        self._heard: dict[str, set[str]] = {}
        """For each extension that has loaded, the events that it has handlers for."""
        self._open = False
        self.offers = self._start(paths, cwd)

    def setup(self, api: ExtensionAPI) -> None:
        """For what all of them share. It comes first."""
        self.api = api
        api.on(hooks.SessionStart, self._begin)
        for hook in _CAUGHT_UP:
            api.on(hook, lambda _: self._announcer.catch_up())
        api.on(hooks.ModelChosen, lambda _: self._announcer.model_chosen())
        api.on(hooks.BeforeAgentEnd, self._before_end)
        api.on(hooks.SessionShutdown, self._shut_down)
        api.subscribe(self._hear)

    def setup_one(self, path: str, api: ExtensionAPI) -> None:
        offer = self.offers[path]
        for tool in offer.tools:
            api.register_tool(tools.as_ours(self, path, tool))
            api.register_renderer(tool.name, result=tools.shown)
        for flag in offer.flags:
            api.register_flag(flag.name, flag.description, flag.default)
        api._open.commands |= self._commands(path, offer)  # pi's names can hold a colon
        self._intercept(path, offer, api.on)
        self._heard[path] = set(offer.events)

    def close(self) -> None:
        self._node.close()

    def _start(self, paths: Sequence[str], cwd: Path) -> dict[str, Offer]:
        """One that takes Node down while it loads is left out, and the others start again."""
        host, offers = self._host, {}
        credentials = Credentials(Providers(host.all.providers), host.lineage.keys)
        environment = command_environment(credentials, cwd, host.lineage.variables)
        left = list(paths)
        while True:
            tell = partial(_tell, host.bus.emit)
            self._node = Node(left, EVENTS, cwd, environment, tell)
            for path in left:
                offers[path] = self._node.next_offer()
                if not self._node.close.alive:
                    break
            left = [path for path in left if offers.get(path, Offer()).fault is None]
            if self._node.close.alive or not left:
                return offers

    async def _begin(self, start: hooks.SessionStart) -> None:
        api, session = self.api, self.api.session
        self._outbox = Outbox(session, api.ui.interactive)
        self.services = Services(api, self._outbox)
        self._announcer = Announcer(session, self._is_heard, self._deliver)
        self._open = True
        session._parts.setup.sources.push_async_callback(self._close)
        self._keep_sandbox()
        title.before_command()  # which hides our own environment, with its keys
        self.link = Link(self._serve, self._host.bus.warn)
        if self._node.cwd != session.cwd or not self._node.close.alive:
            self._node.close()  # extensions note the directory as they load
            self._start(list(self._heard), session.cwd)
        await self.link.open(self._node)
        flags = {name: api.flag(name) for name in self._host.all.flags}
        facts = {"interactive": api.ui.interactive, "trusted": api.project_folder is not None}
        await self.link.request("open", cwd=session.cwd, flags=flags, **facts)
        for path in self._heard:
            for thing in self.offers[path].ignored:
                self.services.ignored(path, thing)
        self._announcer.announce("session_start", reason="resume" if start.resumed else "startup")
        await self._announcer.catch_up()
        await self._discover_resources()

    def _keep_sandbox(self) -> None:
        """Node runs outside it, and so would every command of a `bash` in there."""
        parts = self.api.session._parts
        if (
            parts.shell.sandbox
            and (owner := self._host.owners.get(("tools", "bash"))) in self._heard
        ):
            parts.toolbox.add(bash.tool(parts.shell))
            parts.bus.warn(f"The bash tool of {owner} would leave the sandbox, so it is not used.")

    async def _discover_resources(self) -> None:
        from dexter.extensions.skills.library import library_of

        session, kinds = self.api.session, ("skillPaths", "promptPaths", "themePaths")
        for path in [path for path, heard in self._heard.items() if "resources_discover" in heard]:
            got = await self._emit(
                path, "resources_discover", *kinds, cwd=session.cwd, reason="startup"
            )
            skills, prompts, themes = ([session.cwd / p for p in got.get(k, ())] for k in kinds)
            library_of(session).add(skills)
            session._parts.setup.prompt_templates.extend(prompts)
            session._parts.system_prompt.provide_anew()
            if themes:
                self.services.ignored(path, "themePaths")

    async def _before_end(self, end: hooks.BeforeAgentEnd) -> None:
        if not end.follow_up:
            self._announcer.end()
        await self._announcer.catch_up()
        await self._outbox.before_end()

    async def _shut_down(self, hook: hooks.SessionShutdown) -> None:
        if self._open:
            self._outbox.may_start = False
            self._announcer.announce("session_shutdown", reason="quit")
            await self._announcer.catch_up()

    async def _close(self) -> None:
        self._open = False
        await self._outbox.stop()
        await self._announcer.stop()
        await self.link.close()
        self.close()

    def _hear(self, event: events.Event) -> None:
        if self._open:
            self._announcer.hear(event)
            self._outbox.hear(event)

    def _is_heard(self, type: str) -> bool:
        return any(type in heard for heard in self._heard.values())

    async def _deliver(self, event: JsonObject) -> None:
        for path in [path for path, heard in self._heard.items() if event["type"] in heard]:
            try:
                await self.link.request("emit", path=path, event=event, wants=())
            except NodeEnded:
                return
            except ExtensionError as error:
                debuglog.record(error)
                self.services.notify(
                    f"The extension {path} failed in {event['type']}: {error}", True
                )

    async def _emit(self, path: str, type: str, /, *wants: str, **event: object) -> JsonObject:
        asked = {"path": path, "event": {"type": type, **event}, "wants": wants}
        got: JsonObject = await self.link.request("emit", type == "user_bash", **asked)
        return got

    def _intercept(self, path: str, offer: Offer, on: Callable[[Any, Any], None]) -> None:
        async def handle(type: str, hook: hooks.Hook) -> Any:
            if type == "context":  # not in `_CAUGHT_UP`: such a hook makes requests dearer
                await self._announcer.catch_up()
            emit = partial(self._emit, path, type)
            try:
                return await INTERCEPTIONS[type][1](emit, hook, self.api.session)
            except NodeEnded as error:  # the user has been told once
                if isinstance(hook, hooks.ToolCall):
                    return hook.replace(blocked=f"{path} guards tool calls, but {error}.")
                return None

        for type in offer.events:
            if type in INTERCEPTIONS:
                on(INTERCEPTIONS[type][0], partial(handle, type))

    def _commands(self, path: str, offer: Offer) -> dict[str, Command]:
        async def handler(name: str, rest: str) -> None:
            await self._announcer.catch_up()
            await self.link.request("command", True, path=path, name=name, rest=rest)

        async def run(name: str, rest: str) -> Result | None:
            try:
                return await self._outbox.command(handler(name, rest))
            except ExtensionError as error:
                debuglog.record(error)
                raise DexterError(f"/{name} of the extension {path} failed: {error}") from None

        return {c.name: Command(path, partial(run, c.name), c.description) for c in offer.commands}

    def _serve(self, method: str, params: JsonObject) -> object:
        if method == "register":
            self._register_late(params["path"], convert(params["offer"], Offer))
            return None
        if method == "spawned":
            self._node.process.adopt(params["pid"])
            return None
        given = {
            re.sub("[A-Z]", r"_\g<0>", k).lower(): v for k, v in params.items() if v is not None
        }
        return getattr(self.services, method)(**given)

    def _register_late(self, path: str, offer: Offer) -> None:
        """pi lets an extension add to what it offers at any time."""
        host, toolbox = self._host, self.api.session._parts.toolbox
        for tool in (tools.as_ours(self, path, one) for one in offer.tools):
            toolbox.add(checked(tool))
            host.owners["tools", tool.name] = path
            if tool.name == "bash":
                self._keep_sandbox()
        host.all.commands |= self._commands(path, offer)

        def on(hook: type[hooks.Hook], handler: hooks.Handler[Any]) -> None:
            host.hooks.handlers.setdefault(hook, []).append((path, handler))

        self._intercept(path, offer, on)
        self._heard[path].update(offer.events)


def _tell(emit: events.Listener, text: str) -> None:
    emit(events.Notice(text, "info"))
