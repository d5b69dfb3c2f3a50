"""Finding what is wrong with any task before the first one starts."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from dexter.ai.credentials import Keys
from dexter.ai.transport import Transport
from dexter.guard.ledger import Ledger
from dexter.runtime.opening import working_directory
from dexter.runtime.options import Options
from dexter.runtime.preflight import Preflight
from dexter.runtime.settings import load_settings
from dexter.swarm.fanout.casting import directory_of, task_of, with_role
from dexter.swarm.fanout.entries import Entry, blamed
from dexter.swarm.roles import Roles
from dexter.swarm.task import Task
from dexter.system import jsontext
from dexter.system.paths import project_folder
from dexter.tools import submit


class Vetting:
    """Tasks that differ only in their words are looked at once."""

    def __init__(self, flags: Options, transport: Transport, warn: Callable[[str], None]) -> None:
        self._flags, self._transport, self._warn = flags, transport, warn
        self._projects: dict[Path | None, Preflight] = {}
        self._roles: dict[Path | None, Roles] = {}
        self._passed: dict[bytes, Task] = {}

    @property
    def keys(self) -> Keys:
        """`--api-key` for its provider alone, and what commands and the keychain gave."""
        found = [project.credentials.keys() for project in self._projects.values()]
        return Keys(
            {name: key for keys in found for name, key in keys.given.items()},
            {name: key for keys in found for name, key in keys.from_commands.items()},
            {name: item for keys in found for name, item in keys.from_keychain.items()},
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
        project = await self._project(cwd)
        roles = self._roles[project.folder]
        with blamed(number, "agent"):
            task = with_role(task_of(entry, self._flags, roles), roles)
        limits = replace(task.limits, max_time=project.settings.subagents.timeout_seconds)
        task = replace(task, cwd=cwd, api_key=None, limits=limits)
        if task._cluster:  # models, keys and other agents' commands are the workers' own
            if not task.harness:
                task = replace(task, model=task.model or project.settings.model)
                with blamed(number):
                    project.check_tools(task)
        elif task.harness:
            from dexter.swarm import lanes

            with blamed(number, "harness"):
                lanes.admit(task, project.settings, capped=ledger.caps_spend)
        else:
            with blamed(number, "model"):
                for model in [*await project.billed(task.model), *project.fallbacks]:
                    ledger.check_priced(model)
            with blamed(number):
                project.check_tools(task)
        if task.isolation:
            from dexter.swarm import isolation

            with blamed(number, "isolation"):
                isolation.check(task)
        return task

    async def _project(self, cwd: Path) -> Preflight:
        folder, flags = project_folder(cwd), self._flags
        if folder not in self._projects:
            project = Preflight(replace(flags, cwd=cwd), self._transport, self._warn)
            self._projects[folder] = project
            self._roles[project.folder] = Roles(project.folder, self._warn)
            if flags.api_key:
                await project.billed(flags.model, flags.api_key)
            if flags.schema is not None:
                submit.tool(flags.schema)
        return self._projects[folder]
