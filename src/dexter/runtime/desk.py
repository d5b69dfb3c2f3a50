"""One session after another, for a user who stays. They share one ledger and one brake, so that a
new session lifts no cap."""

from contextlib import AsyncExitStack
from pathlib import Path

from msgspec.structs import replace

from dexter.agent import events
from dexter.agent.session.log import SessionLog
from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials
from dexter.ai.model import Model, ThinkingLevel
from dexter.ai.providers import Providers
from dexter.ai.transport import Transport
from dexter.guard.spend import Spend
from dexter.runtime.assembly import assemble
from dexter.runtime.controls import Controls
from dexter.runtime.extensions import Extensions
from dexter.runtime.footing import Footing
from dexter.runtime.opening import open_log, session_place
from dexter.runtime.options import Options
from dexter.runtime.settings import Settings, load_settings
from dexter.runtime.ui import UI
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject


class Desk:
    def __init__(self, options: Options, settings: Settings, extensions: Extensions) -> None:
        self.options, self.settings, self.extensions = options, settings, extensions
        self.controls: Controls | None = None
        """Of the session that is open."""
        self._footing: Footing | None = None
        self._closing = AsyncExitStack()
        self._wanted: tuple[str | None, ThinkingLevel | None] = options.model, options.thinking
        self._in_use: tuple[str, ThinkingLevel] | None = None
        self._keyed_provider: str | None = None
        """The one that --api-key is for. No other may get that key."""

    @property
    def path(self) -> Path | None:
        """The present session's file, once it has one."""
        return self._footing.log.path if self._footing and self._footing.log.saved else None

    @property
    def spend(self) -> Spend:
        return self._footing.ledger.spend if self._footing else Spend()

    def attach(self, listener: events.Listener, ui: UI) -> None:
        self._listener, self.extensions.ui = listener, ui
        self.extensions.bus.subscribe(listener)
        self.extensions.bus.release()

    def session_place(self) -> tuple[Path, Path | None]:
        """The working directory, and the folder that was chosen for its sessions."""
        cwd = self._footing.cwd if self._footing else self.options.cwd
        return session_place(replace(self.options, cwd=cwd), self.settings)

    async def open(self, model: str | None = None) -> Controls:
        if self.controls:
            return self.controls
        if self._footing is None:
            self._stand_on(*open_log(self.options, self.settings, self.extensions.bus.warn))
        try:
            return await self._assemble(*((model, self._wanted[1]) if model else self._wanted))
        except InputError:
            if model or not self._in_use or self._wanted == self._in_use:
                raise
            self.extensions.bus.warn(
                f"The session's own model is not available; using {self._in_use[0]}."
            )
            return await self._assemble(*self._in_use)

    async def put_away(self) -> None:
        """End the session's jobs, and read settings and extensions anew. `open` goes on with it."""
        if self.controls:
            session = self.controls.session
            self._wanted = self._in_use = session.model, session.thinking
        self.controls = None
        await self._closing.aclose()
        self.reload()

    def reload(self) -> None:
        self.settings, ui = load_settings(), self.extensions.ui
        self.extensions = Extensions(
            self.settings, self.options.extensions, self.options.discover_extensions
        )
        self.attach(self._listener, ui)

    async def start_new(self) -> None:
        await self._change()

    async def switch(self, session: str | Path) -> None:
        await self._change(session=session)
        if self._in_use and self._footing and (used := self._footing.log.view.last_model()):
            self._wanted = "/".join(used), None

    async def fork(self, leaf: str | None) -> None:
        if self.path:
            await self._change(fork=self.path)
        await (await self.open()).move(leaf)

    async def usable_models(self, more: dict[str, JsonObject] | None = None) -> list[Model]:
        providers = Providers(self.extensions.all.providers | (more or {}))
        credentials, transport = Credentials(providers), Transport()
        if self._keyed_provider and self.options.api_key:
            credentials.give(self._keyed_provider, self.options.api_key)
        try:
            listed = await Models(providers, credentials, transport).listing(
                self.extensions.bus.warn
            )
        finally:
            await transport.close()
        return [model for model in listed if credentials.available(model.provider)]

    async def close(self) -> None:
        self.controls = None
        await self._closing.aclose()
        if self._footing:
            self._footing.close()

    async def _change(self, session: str | Path | None = None, fork: Path | None = None) -> None:
        """The next file is opened first, so that an error leaves the present session as it is."""
        load_settings()
        cwd = self.session_place()[0]
        options = replace(self.options, cwd=cwd, continue_latest=False, session=session, fork=fork)
        opened = open_log(options, self.settings, self.extensions.bus.warn)
        try:
            if self._footing:
                await self.put_away()
        finally:
            self._stand_on(*opened)

    def _stand_on(self, log: SessionLog, cwd: Path) -> None:
        if before := self._footing:
            before.log.close()
            self._footing = replace(before, log=log, cwd=cwd)
        else:
            self._footing = Footing.new(log, cwd, self.options.limits)

    async def _assemble(self, model: str | None, thinking: ThinkingLevel | None) -> Controls:
        keyed = (
            model == self.options.model or (model or "").partition("/")[0] == self._keyed_provider
        )
        key = self.options.api_key if keyed else None
        options = replace(self.options, model=model, thinking=thinking, api_key=key)
        opening = assemble(options, self.settings, self.extensions, None, self._footing)
        self.controls = Controls(await self._closing.enter_async_context(opening))
        if key:
            self._keyed_provider = self.controls.model.provider
        return self.controls
