"""Opening a supervisor, with everything tried before any money is spent, and closing it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.ai.transport import Transport
from dexter.autonomy.agents import Agents, NewClusterRunner
from dexter.autonomy.awake import awake
from dexter.autonomy.budget import Budget
from dexter.autonomy.checkout import Checkout
from dexter.autonomy.checks import Checks
from dexter.autonomy.commands import Commands
from dexter.autonomy.recovery_note import TOUCH_SECONDS
from dexter.autonomy.repository import Repository
from dexter.autonomy.run_state import RunState
from dexter.autonomy.shelf import Shelf
from dexter.autonomy.status_log import StatusLog
from dexter.autonomy.supervisor import Supervisor
from dexter.autonomy.trail.activity import place, require_meant
from dexter.autonomy.voice import Voice
from dexter.autonomy.workspace import Workspace
from dexter.guard.environment import command_environment
from dexter.guard.limits import Limits
from dexter.guard.places import Places
from dexter.guard.secrets import Secrets
from dexter.runtime.guards import start_sandbox
from dexter.runtime.lineage import Lineage
from dexter.runtime.options import Cluster, Options
from dexter.runtime.preflight import Preflight
from dexter.swarm.cluster.client.portability import require_portable, rights_of
from dexter.swarm.worktrees import Source, Worktree, furnish, recover, suggestion, sweep
from dexter.system.errors import InputError
from dexter.system.forks import Forks


class WorkLocation(Struct, frozen=True, kw_only=True):
    """Where some work is to be done."""

    branch: str
    start: str | None = None
    """The commit at which the branch is made, if it does not exist."""
    folder: str = ""
    worktree: bool = False
    may_be_dirty: Callable[[str], bool] = lambda path: False
    trial: bool = False
    """No agent will work there, and nothing is to be left of it."""


class LoopContext:
    """What a loop needs before it has a branch. Get one from `open`."""

    def __init__(
        self,
        repository: Repository,
        options: Options,
        preflight: Preflight,
        forks: Forks,
        voice: Voice,
    ) -> None:
        self.repository, self.options, self.voice = repository, options, voice
        self.settings, self._preflight, self._forks = preflight.settings, preflight, forks
        self._sandbox = self.settings.sandbox if options.sandbox else None
        self.checkout = Checkout(repository, repository.checkout, voice.tell, self._sandbox)
        self.cwd = Path(options.cwd or ".").resolve()
        inside = self.cwd.relative_to(repository.checkout)
        self.folder = f"{inside}/" if inside.parts else ""
        self._secrets = Secrets(preflight.credentials, voice.tell)
        self._status_log: StatusLog | None = None
        self._on_cluster: NewClusterRunner | None = None
        self._beating, self._advised = ExitStack(), False

    @classmethod
    @asynccontextmanager
    async def open(
        cls, repository: Repository, options: Options, forks: Forks, voice: Voice
    ) -> AsyncIterator["LoopContext"]:
        """It holds the repository's lock. The sandbox is on unless `options` turn it off."""
        options = replace(options, sandbox=options.sandbox is not False)
        async with AsyncExitStack() as closing:
            closing.push_async_callback(forks.close)
            closing.enter_context(repository.blaming_a_full_disk())
            closing.enter_context(repository.held())
            closing.enter_context(repository.tidied())
            closing.push_async_callback((transport := Transport()).close)
            context = cls(
                repository, options, Preflight(options, transport, voice.tell), forks, voice
            )
            closing.enter_context(context._beating)
            Shelf(repository.checkout, context.checkout.git_folder).put_back()
            if (options.permissions or context.settings.permissions.mode) == "read-only":
                raise InputError(
                    "In the mode read-only no agent could work; use --permissions auto."
                )
            context._preflight.check_tools(options)
            async with AsyncExitStack() as trial:
                await start_sandbox(options, context.settings, Places(context.cwd), trial)
            await context._secrets.load()
            if options._cluster:
                await context._connect(options._cluster)
            await closing.enter_async_context(awake(context.cwd))
            yield context

    async def _connect(self, cluster: Cluster) -> None:
        require_portable(self.options)
        from dexter.swarm.cluster.client.gateway import Gateway
        from dexter.swarm.cluster.client.runner import ClusterRunner

        gateway = await Gateway.open(cluster, self.cwd)
        self.options = replace(self.options, model=self.options.model or self.settings.model)
        rights = rights_of(self.options, self.settings)
        self._on_cluster = partial(ClusterRunner, gateway, tell=self.voice.tell, rights=rights)

    def status_log(self, loop: str, run: str) -> StatusLog:
        """From the first call on, its heart beats."""
        if not self._status_log:
            self._status_log = StatusLog(self.repository, loop, run)
            self._beating.enter_context(self._status_log.beating())
        return self._status_log

    def environment(self) -> dict[str, str]:
        """For a command in the user's checkout."""
        return command_environment(self._preflight.credentials, self.cwd)

    async def budget(
        self, run_state: RunState, share: Limits, models: Iterable[str | None] = (None,)
    ) -> Budget:
        """For a run that will use these models, where None is the usual one. Close it."""
        require_meant(run_state.folder.name)
        options, found = self.options, []
        for name in dict.fromkeys(models):
            key = None if name else options.api_key
            with (
                suppress(InputError) if self._on_cluster else nullcontext()
            ):  # workers have the keys
                found += await self._preflight.billed(name or options.model, key)
        agents, fallbacks = self.settings.subagents, self._preflight.fallbacks
        return Budget(run_state, options.limits, share, found, agents, self.cwd, fallbacks)

    @asynccontextmanager
    async def supervise(
        self, loop: str, run: str, location: WorkLocation, run_state: RunState, budget: Budget
    ) -> AsyncIterator[Supervisor]:
        """However the block ends, the branch is left at its last record with a clean checkout."""
        if not location.trial:
            require_meant(run, location.branch)
            self.repository.exclude_clutter()
            run_state.save()  # the caps hold from here on, however soon it ends
            place(self.repository, location.branch, run, budget.path, budget.caps)
        status_log = (
            StatusLog(self.repository, loop, run) if location.trial else self.status_log(loop, run)
        )
        async with AsyncExitStack() as closing:
            workspace, variables = await self._workspace(location, run_state, closing)
            cwd, options = workspace.top / location.folder, self.options
            cwd.mkdir(parents=True, exist_ok=True)
            sandbox = await start_sandbox(options, self.settings, Places(cwd), closing)
            environment = command_environment(self._preflight.credentials, cwd, variables)
            lineage = Lineage(origin=self.cwd, keys=self._preflight.credentials.keys())
            commands = Commands(cwd, environment, sandbox, self._secrets)
            budget.count()
            closing.callback(budget.count)
            closing.callback(asyncio.create_task(budget.keep_counting()).cancel)
            supervisor = Supervisor(
                loop=loop,
                run=run,
                workspace=workspace,
                folder=location.folder,
                variables=variables,
                agents=Agents(
                    *(self.repository, options, lineage, budget, self._forks, self.voice),
                    may_ask=True,
                    on_cluster=self._on_cluster,
                ),
                checks=Checks(workspace, commands, self.voice),
                budget=budget,
                run_state=run_state,
                status_log=status_log,
                voice=self.voice,
            )
            yield supervisor

    async def _workspace(
        self, location: WorkLocation, run_state: RunState, closing: AsyncExitStack
    ) -> tuple[Workspace, dict[str, str | None]]:
        for note in (await recover(self.repository.shared, location.branch)).notes:
            self.voice.tell(note)
        if not location.worktree:
            return await self._in_the_checkout(location, run_state, closing), {}
        for news in await sweep():  # a run killed before it had a branch is never resumed
            self.voice.tell(news)
        source, base = Source.at(self.cwd), location.start or "HEAD"
        tree = await Worktree.open(source, location.branch, base=base, sandbox=self._sandbox)
        closing.push_async_callback(self._close, tree)
        checkout = Checkout(self.repository, tree.path, self.voice.tell, self._sandbox)
        checkout.disposable = location.trial
        Shelf(tree.path, checkout.git_folder).put_back()
        workspace = await Workspace.enter(
            checkout, location.branch, location.start, location.may_be_dirty
        )
        variables = await self._furnish(tree, checkout)
        closing.push_async_callback(workspace.recover)
        return workspace, variables

    async def _in_the_checkout(
        self, location: WorkLocation, run_state: RunState, closing: AsyncExitStack
    ) -> Workspace:
        checkout, facts = self.checkout, run_state.facts
        if facts.ignored is None or facts.ignored_at_pause is not None:
            own = (await checkout.ignored_now()).difference(facts.ignored_at_pause or ())
            facts.ignored = sorted(own.union(facts.ignored or ()))
        checkout.ignored = set(facts.ignored)
        workspace = await Workspace.enter(
            checkout, location.branch, location.start, location.may_be_dirty
        )
        facts.ignored_at_pause = None

        async def leave() -> None:
            await workspace.recover()
            facts.ignored_at_pause = sorted(await checkout.ignored_now())
            run_state.save()

        async def keep_touching() -> None:
            while True:
                await asyncio.sleep(TOUCH_SECONDS)
                workspace.touch()

        closing.push_async_callback(leave)
        closing.callback(asyncio.create_task(keep_touching()).cancel)
        return workspace

    async def _furnish(self, tree: Worktree, checkout: Checkout) -> dict[str, str | None]:
        wanted, top = self.settings.worktree, self.repository.checkout
        unasked, self._advised = not (self._advised or wanted.setup or wanted.copy), True
        if unasked and (advice := await suggestion(top)):
            self.voice.tell(advice)
        furnished = await furnish(tree, [top], wanted, self.environment())
        for note in furnished.notes:
            self.voice.tell(note)
        if tree.record.altered:
            async with checkout.confinement.for_files() as git:
                await git.run("read-tree", "--reset", "-u", "HEAD")
        checkout.ignored = {*await checkout.ignored_now(), *tree.record.made}
        return furnished.variables

    async def _close(self, tree: Worktree) -> None:
        for note in (await tree.close()).notes:
            self.voice.tell(note)
