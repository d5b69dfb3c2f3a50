"""Finding what is wrong with any task before the first one starts."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from dexter.agent import events
from dexter.agent.session.view import View
from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials, Keys
from dexter.ai.providers import Providers
from dexter.ai.transport import Transport
from dexter.guard.ledger import Ledger
from dexter.guard.secrets import Secrets
from dexter.runtime.first_model import first_model
from dexter.runtime.loading import load
from dexter.runtime.model_check import check_usable
from dexter.runtime.opening import working_directory
from dexter.runtime.options import Options
from dexter.runtime.settings import load_settings
from dexter.runtime.toolbox import Toolbox, core_tools
from dexter.swarm.fanout.casting import directory_of, task_of, with_role
from dexter.swarm.fanout.entries import Entry, blamed
from dexter.swarm.roles import Roles
from dexter.swarm.task import Task
from dexter.system import jsontext
from dexter.system.paths import project_folder
from dexter.tools import submit
from dexter.tools.shell import Shell


class _Project:
    """What a task that works in one project will find there."""

    def __init__(self, flags: Options, transport: Transport, warn: Callable[[str], None]) -> None:
        self.settings, extensions, project = load(flags)
        if project.notice:
            warn(project.notice)
        extensions.bus.subscribe(
            lambda e: warn(e.message) if isinstance(e, events.Notice) else None
        )
        extensions.bus.release()
        extensions.set_flags(flags.flags)
        self.roles = Roles(project.folder, warn)
        self.credentials = Credentials(providers := Providers(extensions.all.providers))
        self._models = Models(providers, self.credentials, transport, extensions.all.routers)
        self._folder = project.folder
        self._usable: set[str | None] = set()
        shell = Shell(Path(), dict, None, Secrets(self.credentials, warn))
        self.tools = [*core_tools(shell, ()), *extensions.all.tools.values()]

    async def check_model(self, name: str | None, ledger: Ledger, key: str | None = None) -> None:
        if name not in self._usable:
            asked, credentials = Options(model=name, api_key=key), self.credentials
            model, _ = await first_model(asked, self.settings, View(), self._models, credentials)
            await check_usable(model, self._models, credentials, ledger, self._folder)
            self._usable.add(name)


class Vetting:
    """Tasks that differ only in their words are looked at once."""

    def __init__(self, flags: Options, transport: Transport, warn: Callable[[str], None]) -> None:
        self._flags, self._transport, self._warn = flags, transport, warn
        self._projects: dict[Path | None, _Project] = {}
        self._passed: dict[bytes, Task] = {}

    @property
    def keys(self) -> Keys:
        """`--api-key` for its provider alone, and what key commands gave, so that they run once."""
        found = [project.credentials.keys() for project in self._projects.values()]
        return Keys(
            {name: key for keys in found for name, key in keys.given.items()},
            {name: key for keys in found for name, key in keys.from_commands.items()},
        )

    async def task(self, number: int, entry: Entry, ledger: Ledger) -> Task:
        """Ready to run under that ledger's caps. Raises `InputError`."""
        kind = jsontext.encode(replace(entry, task=""))
        if kind not in self._passed:
            self._passed[kind] = await self._vetted(number, entry, ledger)
        return replace(self._passed[kind], prompt=entry.task)

    async def _vetted(self, number: int, entry: Entry, ledger: Ledger) -> Task:
        with blamed(number, "cwd"):
            cwd = working_directory(Options(cwd=directory_of(entry, self._flags)), load_settings)
        project = await self._project(cwd, ledger)
        with blamed(number, "agent"):
            task = with_role(task_of(entry, self._flags, project.roles), project.roles)
        limits = replace(task.limits, max_time=project.settings.subagents.timeout_seconds)
        task = replace(task, cwd=cwd, api_key=None, limits=limits)
        if task.harness:
            from dexter.swarm import lanes

            with blamed(number, "harness"):
                lanes.check(task, project.settings, ledger.limits)
        else:
            with blamed(number, "model"):
                await project.check_model(task.model, ledger)
            with blamed(number):
                chosen = project.settings.default_tools if task.tools is None else task.tools
                Toolbox(project.tools, chosen, task.exclude_tools, ())
        if task.isolation:
            from dexter.swarm import isolation

            with blamed(number, "isolation"):
                isolation.check(task)
        return task

    async def _project(self, cwd: Path, ledger: Ledger) -> _Project:
        folder, flags = project_folder(cwd), self._flags
        if folder not in self._projects:
            project = _Project(replace(flags, cwd=cwd), self._transport, self._warn)
            self._projects[folder] = project
            if flags.api_key:
                await project.check_model(flags.model, ledger, flags.api_key)
            if flags.schema is not None:
                submit.tool(flags.schema)
        return self._projects[folder]
