"""One session after another, for a user who stays. They share one ledger and one brake, so that a
new session lifts no cap."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path

from msgspec.structs import replace

from dexter.agent import events, hooks
from dexter.agent.session.entries import ModelChange, ThinkingLevelChange
from dexter.agent.session.excerpts import branched
from dexter.agent.session.log import SessionLog
from dexter.agent.session.store import find_session
from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials
from dexter.ai.model import Model
from dexter.ai.providers import Providers
from dexter.ai.transport import Transport
from dexter.guard.spend import Spend
from dexter.runtime.assembly import assemble
from dexter.runtime.controls import Controls
from dexter.runtime.extensions import Extensions
from dexter.runtime.loading import Project, find_project, load
from dexter.runtime.opening import open_log, session_place
from dexter.runtime.options import Options
from dexter.runtime.session_state import NewState, SessionState
from dexter.runtime.settings import Settings, load_settings
from dexter.runtime.ui import UI
from dexter.system.errors import DexterError, InputError
from dexter.system.jsontext import JsonObject
from dexter.system.machine import Machine
from dexter.system.paths import project_folder


class Stayed(DexterError):
    def __init__(self) -> None:
        super().__init__("An extension has kept this session open")


class SessionSeries:
    def __init__(
        self,
        options: Options,
        settings: Settings,
        extensions: Extensions,
        project: Project,
        new_state: NewState = SessionState.new,
        name: str = "",
        machine: Machine | None = None,
    ) -> None:
        self._new_state, self._machine = new_state, machine
        self.options, self.settings, self.extensions = options, settings, extensions
        self.project = project
        self._limits = settings.subagents.bounded(options.limits)
        self.controls: Controls | None = None
        """Of the session that is open."""
        self._state: SessionState | None = None
        self._closing = AsyncExitStack()
        self.stop_work: Callable[[], Awaitable[None]] | None = None
        """Awaited once the next session's file is open, and no extension keeps the present one."""
        self._name = name
        """For the first session that opens."""
        self._in_use: tuple[ModelChange, ThinkingLevelChange] | None = None
        """The choices of the last session that was open. Until there is one, the flags decide."""
        self._keyed_provider: str | None = None
        """The one that --api-key is for. No other may get that key."""

    @property
    def state(self) -> SessionState:
        """Of the session that is open, or that `open` will open."""
        if self._state is None:
            opened = open_log(self.options, self.settings, self.extensions.bus.warn)
            self._state = self._new_state(*opened, self._limits)
        return self._state

    @property
    def path(self) -> Path | None:
        """The present session's file, once it has one."""
        return self._state.log.path if self._state and self._state.log.saved else None

    @property
    def spend(self) -> Spend:
        return self._state.ledger.spend if self._state else Spend()

    def is_open(self, path: Path) -> bool:
        return bool(self.path and path.exists() and path.samefile(self.path))

    def attach(self, listener: events.Listener, ui: UI) -> None:
        self._listener, self.extensions.ui = listener, ui
        self.extensions.bus.subscribe(listener)
        self.extensions.bus.release()

    def session_place(self) -> tuple[Path, Path | None]:
        """The working directory, and the folder that was chosen for its sessions."""
        cwd = self._state.cwd if self._state else self.options.cwd
        return session_place(replace(self.options, cwd=cwd), self.settings)

    async def open(self, model: str | None = None) -> Controls:
        """By default with the model that the session has recorded."""
        if self.controls:
            return self.controls
        try:
            return await self._assemble(model)
        except InputError:
            if model or not self._in_use:
                raise
            own, present = self.state.log.view.last_model(), self._in_use[0]
            if own in (None, (present.provider, present.model_id)):
                raise
        self._carry_over()
        controls = await self._assemble(None)
        self.extensions.bus.warn(
            f"The session's own model cannot be used, so it goes on with {controls.model}."
        )
        return controls

    def abort(self) -> None:
        if self._state:
            self._state.brake.abort()

    async def put_away(self, cwd: Path | None = None) -> None:
        """End the session's jobs, and read settings and extensions anew, for `cwd` if the next
        session works there. If a file is broken, the session stays as it is."""
        load_settings(find_project(cwd or self.state.cwd, self.options.approve).folder)
        Credentials(Providers(self.extensions.all.providers))
        if controls := self.controls:
            model, thinking = controls.model, controls.session.thinking
            self._in_use = ModelChange(model.provider, model.id), ThinkingLevelChange(thinking)
        self.controls = None
        await self._closing.aclose()
        self.reload(cwd)

    def reload(self, cwd: Path | None = None) -> None:
        ui, options = self.extensions.ui, replace(self.options, cwd=cwd or self.state.cwd)
        with self.extensions.closing.pop_all():  # they may never have had a session
            self.settings, self.extensions, self.project = load(options)
        self.attach(self._listener, ui)

    async def start_new(self, parent: Path | None = None) -> None:
        """`parent` is only noted in the new session's header."""
        await self._may_leave(hooks.BeforeLeaving("new"))
        cwd = self.session_place()[0]
        log, _ = self._open_log(cwd)
        await self._change(SessionLog.create(cwd, log.path and log.path.parent, parent), cwd)
        self._carry_over()

    async def switch(self, session: str | Path) -> None:
        """As with --session, the work goes on in that session's own directory."""
        path = find_session(session, *self.session_place())
        if self.is_open(path):
            raise DexterError("That session is the one that is open")
        await self._may_leave(hooks.BeforeLeaving("resume", str(path)))
        await self._change(*self._open_log(None, session=path))
        if not self.state.log.view.last_model():
            self._carry_over()

    async def fork(self, leaf: str | None) -> None:
        """Go on from `leaf` in a copy of the whole session."""
        await self._may_leave(hooks.BeforeLeaving("fork", leaf))
        await self._change(*self._open_log(self.state.cwd, fork=self.state.log.path))
        self.state.log.move(leaf)
        self._carry_over()

    async def branch_off(self, leaf: str | None) -> None:
        """Go on in a session that holds only what led to `leaf`."""
        await self._may_leave(hooks.BeforeLeaving("fork", leaf))
        cwd = self.state.cwd
        await self._change(branched(self.state.log, leaf, cwd), cwd)
        if leaf:
            self.state.log.move(leaf)  # which writes the file
        self._carry_over()

    def follow_login(self, provider: str) -> None:
        """A new login ends an --api-key for its provider, which would otherwise beat it."""
        if provider == self._keyed_provider:
            self.options = replace(self.options, api_key=None)
        if self.controls:
            self.controls.give_key(provider, None)
            self.controls.read_keys()

    async def usable_models(self, more: dict[str, JsonObject] | None = None) -> list[Model]:
        """While no session is open. `more` holds providers to try."""
        providers = Providers(self.extensions.all.providers | (more or {}))
        credentials, transport = Credentials(providers), Transport()
        if self._keyed_provider and self.options.api_key:
            credentials.give(self._keyed_provider, self.options.api_key)
        try:
            return await Models(providers, credentials, transport).listing(self.extensions.bus.warn)
        finally:
            await transport.close()

    async def close(self) -> None:
        self.controls = None
        await self._closing.aclose()
        self.extensions.closing.close()
        if self._state:
            self._state.close()

    async def _may_leave(self, hook: hooks.BeforeLeaving) -> None:
        if self.controls and (await self.extensions.hooks.run(hook)).cancelled:
            raise Stayed

    def _open_log(
        self, cwd: Path | None, session: Path | None = None, fork: Path | None = None
    ) -> tuple[SessionLog, Path]:
        options = replace(self.options, cwd=cwd, continue_latest=False, session=session, fork=fork)
        return open_log(options, self.settings, self.extensions.bus.warn)

    async def _change(self, log: SessionLog, cwd: Path) -> None:
        """The next file is opened first, so that an error leaves the present session as it is."""
        if not (before := self._state):
            self._state = self._new_state(log, cwd, self._limits)
            if project_folder(cwd) != project_folder(Path.cwd()):
                self.reload()
            return
        try:
            if self.stop_work:
                await self.stop_work()
            await self.put_away(cwd)
        except BaseException:
            log.close()
            raise
        before.log.close()
        if cwd != before.cwd:
            before.ledger.work_in(cwd)
        self._state = replace(before, log=log, cwd=cwd)

    def _carry_over(self) -> None:
        if self._in_use:
            self.state.log.append(*self._in_use)

    async def _assemble(self, model: str | None) -> Controls:
        options, key = self.options, self.options.api_key
        if model or self._in_use:
            used = self.state.log.view.last_model()
            if not model and used and self._is_keyed(used[0]):
                model = "/".join(used)  # its server may want the key before it lists its models
            keyed = model and self._is_keyed(model.partition("/")[0])
            options = replace(options, model=model, api_key=key if keyed else None)
        if self._in_use:
            options = replace(options, thinking=None)
        given = options, self.settings, self.extensions
        opening = assemble(*given, None, self.state, self._machine)
        controls = self.controls = Controls(await self._closing.enter_async_context(opening))
        if self._name:
            controls.rename(self._name)
            self._name = ""
        if options.api_key:
            self._keyed_provider = controls.model.provider
        elif key and self._keyed_provider:  # for a later change of model
            controls.give_key(self._keyed_provider, key)
        return controls

    def _is_keyed(self, provider: str) -> bool:
        """Once the provider is gone, `provider/id` could match a model's id at a router."""
        return (
            provider == self._keyed_provider
            and provider in Providers(self.extensions.all.providers).rows
        )
