"""What a session that is yet to start will find, so that a fault shows before anything is spent."""

from collections.abc import Callable
from pathlib import Path

from dexter.agent import events
from dexter.agent.session.view import View
from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials
from dexter.ai.model import Model
from dexter.ai.providers import Providers
from dexter.ai.transport import Transport
from dexter.guard.ledger import Ledger, new_ledger_path
from dexter.guard.limits import Limits
from dexter.guard.secrets import Secrets
from dexter.runtime.first_model import first_model
from dexter.runtime.loading import load
from dexter.runtime.options import Options
from dexter.runtime.toolbox import Toolbox, core_tools
from dexter.tools.shell import Shell


class Preflight:
    """For one project. Its methods raise `InputError`."""

    def __init__(self, flags: Options, transport: Transport, warn: Callable[[str], None]) -> None:
        self.settings, extensions, project = load(flags)
        extensions.closing.close()
        if project.notice:
            warn(project.notice)
        extensions.bus.subscribe(
            lambda e: warn(e.message) if isinstance(e, events.Notice) else None
        )
        extensions.bus.release()
        extensions.set_flags(flags.flags)
        self.folder = project.folder
        self.credentials = Credentials(providers := Providers(extensions.all.providers))
        self.models = Models(providers, self.credentials, transport, extensions.all.routers)
        self._billed: dict[str | None, list[Model]] = {}
        self.fallbacks: list[Model] = []
        """Known once `billed` has been asked."""
        shell = Shell(Path(), dict, None, Secrets(self.credentials, warn))
        self._tools = [*core_tools(shell, ()), *extensions.all.tools.values()]
        self._sources = extensions.all.tool_sources

    async def billed(self, name: str | None, key: str | None = None) -> list[Model]:
        """The real models behind that name, each of which has a key."""
        if name not in self._billed:
            asked, credentials = Options(model=name, api_key=key), self.credentials
            model, _ = await first_model(asked, self.settings, View(), self.models, credentials)
            default = self.settings.model
            if (names := self.settings.fallback_models) and not self.fallbacks:
                from dexter.runtime.fallbacks import usable_fallbacks

                self.fallbacks = [spare for spare, _ in await usable_fallbacks(names, self.models)]
            self._billed[name] = await billed_for(model, self.models, credentials, default)
        return self._billed[name]

    def check_tools(self, options: Options) -> None:
        chosen = self.settings.default_tools if options.tools is None else options.tools
        Toolbox(self._tools, chosen, options.exclude_tools, (), sources=self._sources)


async def billed_for(
    model: Model, models: Models, credentials: Credentials, default: str | None
) -> list[Model]:
    """The real models behind it. Raises `InputError` unless each has a key."""
    real = [model]
    if model.routed:
        from dexter.agent.routing import Routing

        uncapped = Ledger.at(new_ledger_path(), Limits(), Path())
        routing = Routing(models.routers[str(model)], models, uncapped, lambda: default)
        await routing.resolve()
        real = [lane.model for lane in routing.lanes.values()]
    for one in real:
        await credentials.headers(one)
    return real
