"""A session as the parent of other agents."""

import os
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from dexter.agent.hooks import ToolCall, ToolResult
from dexter.guard.ledger import Ledger
from dexter.guard.limits import Limits
from dexter.guard.places import Zone
from dexter.guard.rules import anchored
from dexter.runtime.lineage import Lineage, Rights
from dexter.runtime.opening import session_place
from dexter.runtime.options import Cluster, Options
from dexter.runtime.session import Session
from dexter.system import git
from dexter.system.errors import InputError, LinkLost


class Parent:
    def __init__(self, session: Session) -> None:
        self._session, self._parts = session, session._parts
        self._setup = setup = self._parts.setup
        self.settings, self.ui, self.project = setup.settings, setup.ui, setup.project
        self.ledger = self._parts.conversation.gate.ledger
        self.brake = self._parts.brake
        self.warn, self.mask = self._parts.bus.warn, self._parts.secrets.mask

    @property
    def tools(self) -> tuple[str, ...]:
        """The names of those that are enabled."""
        return tuple(tool.name for tool in self._parts.toolbox.enabled)

    @property
    def cluster(self) -> Cluster | None:
        return self._setup.options._cluster

    @property
    def own_guards(self) -> list[str]:
        """The user's extensions that can refuse or change its calls, or hide what they give."""
        handlers, setup = self._parts.hooks.handlers, self._setup
        owners = (owner for hook in (ToolCall, ToolResult) for owner, _ in handlers.get(hook, ()))
        names = (*setup.lineage.guards, *owners, *setup.replacers)
        return [name for name in names if not name.startswith("builtin:")]

    @property
    def sessions(self) -> Path | None:
        """The folder for transcripts, if a flag or setting has chosen one."""
        return session_place(replace(self._setup.options, cwd=self._session.cwd), self.settings)[1]

    async def load_secrets(self) -> None:
        """Outside a tool call, await this before `mask`, which else misses the keychain's."""
        await self._parts.secrets.load()

    def defaults(self) -> Options:
        """For what a child's task leaves open."""
        own, session = self._setup.options, self._session
        return Options(
            cwd=session.cwd,
            remote=own.remote,
            model=session.model,
            thinking=self._parts.conversation.wanted_thinking,
            context_files=own.context_files,
            extensions=own.extensions,
            discover_extensions=own.discover_extensions,
            skills=own.skills,
            discover_skills=own.discover_skills,
            prompt_templates=own.prompt_templates,
            discover_prompt_templates=own.discover_prompt_templates,
            mcp=own.mcp,
            _mcp_servers=own._mcp_servers,
            flags=own.flags,
            save=own.save,
            approve=own.approve if self.project else False,
        )

    def unattended(self) -> Options:
        """For a loop that the user starts here: its agents get this session's flags as well."""
        own, usual = self._setup.options, self.defaults()
        provider = self._session.model.partition("/")[0]
        return replace(
            usual,
            api_key=self._parts.credentials.keys().given.get(provider),
            tools=own.tools,
            exclude_tools=own.exclude_tools,
            system_prompt=own.system_prompt,
            append_system_prompt=own.append_system_prompt,
            permissions=self._session.permissions,
            sandbox=own.sandbox,
        )

    def lineage(self, read_only: bool) -> Lineage:
        """As things are now. `read_only` is the standing of the call that starts the child."""
        permissions, sandbox = self.settings.permissions, self.settings.sandbox
        judge, project = self._parts.admission.permissions, self._setup.places.project

        def in_both(rules: Iterable[str]) -> tuple[str, ...]:
            """A child in a worktree has another project, and must keep out of ours as well."""
            return tuple(
                dict.fromkeys(r for rule in rules for r in (rule, anchored(rule, project)))
            )

        hidden = (name if name.startswith("~") else str(project / name) for name in sandbox.hidden)
        rights = Rights(
            replace(
                permissions,
                mode="read-only" if read_only else judge.mode,
                allow=self._parts.admission.allowed,
                ask=in_both(permissions.ask),
                deny=in_both(permissions.deny),
            ),
            replace(
                sandbox,
                enabled=self._parts.shell.sandbox is not None,
                hidden=tuple(dict.fromkeys([*sandbox.hidden, *hidden])),
            ),
            self._parts.toolbox.heritable,
            self.settings.subagents.unmetered_lanes,
        )
        own = self._setup.lineage
        origin, keys = own.origin or self._session.cwd, self._parts.credentials.keys()
        servers = own.mcp and own.mcp.inherited()
        own = replace(own, shared_skills=tuple(self._setup.shared_skills), mcp=servers)
        own = replace(own, connection=self._parts.shell.machine.connection)
        return replace(own, books=None, rights=rights, origin=origin, keys=keys)

    async def reconnect(self) -> None:
        """With `--remote`, before children start: after a drop each would else log in by itself."""
        with suppress(LinkLost):  # they will say so
            await self._parts.shell.machine.call(os.getpid)

    def check_directory(self, cwd: Path) -> None:
        """A child's directory decides what its project is, and so what it may change."""
        places = self._setup.places
        other = self._parts.shell.sandbox is not None and git.top(cwd) != git.top(places.cwd)
        if other or places.zone(cwd) is not Zone.PROJECT:
            raise InputError(f"A subagent cannot work in {cwd}; stay in {places.project}.")

    async def check_model(self, name: str, caps: Limits) -> None:
        """For a child under our caps and these. Raises `InputError`."""
        from dexter.runtime.preflight import billed_for

        parts, ledger = self._parts, self.ledger
        ledger = ledger if ledger.caps_cost else Ledger.at(ledger.path, caps, self._session.cwd)
        model, _ = await parts.models.named(name)
        for real in await billed_for(model, parts.models, parts.credentials, self.settings.model):
            ledger.check_priced(real)

    def export(self, name: str, value: Callable[[], str]) -> None:
        """Give every command this variable."""
        self._setup.exports[name] = value

    def before_close(self, callback: Callable[[], Awaitable[None]]) -> None:
        self._setup.sources.push_async_callback(callback)

    def on_close(self, callback: Callable[[], Awaitable[None]]) -> None:
        self._setup.children.push_async_callback(callback)
