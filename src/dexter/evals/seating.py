"""Finding each contestant's program and models, before anything is spent."""

import shutil
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent.routing import Routing
from dexter.agent.session.view import View
from dexter.ai.model import THINKING_LEVELS, Model
from dexter.ai.providers import Providers
from dexter.ai.transport import Transport
from dexter.ai.wire import under_v1
from dexter.evals.contestants import Contestant
from dexter.evals.harnesses import HARNESSES, Harness, Seat
from dexter.guard.ledger import Ledger, new_ledger_path
from dexter.guard.limits import Limits
from dexter.guard.secrets import Secrets
from dexter.runtime.first_model import first_model
from dexter.runtime.options import Options
from dexter.runtime.preflight import Preflight
from dexter.system.errors import InputError

_AUTO = "dexter/auto"


class Seated(Struct, frozen=True):
    contestant: Contestant
    """With its model and thinking level named in full."""
    harness: Harness
    seats: list[Seat]


class Seating:
    """The user's own settings and keys. No contestant gets either."""

    def __init__(self, options: Options, transport: Transport, warn: Callable[[str], None]) -> None:
        self._options, self._preflight = options, Preflight(options, transport, warn)
        self.settings, self.credentials = self._preflight.settings, self._preflight.credentials
        self.secrets = Secrets(self.credentials, warn)

    async def load(self) -> None:
        """`--api-key` serves every contestant whose model is from the provider of `--model`."""
        await self.secrets.load()
        if self._options.api_key:
            models = self._preflight.models
            await first_model(self._options, self.settings, View(), models, self.credentials)

    async def seat(self, contestant: Contestant) -> Seated:
        harness, options = HARNESSES[contestant.harness], self._options
        if harness.package and not shutil.which(contestant.harness):
            raise InputError(
                f"{contestant.harness} is not on PATH; run `npm install -g {harness.package}`."
            )
        own = contestant.thinking and contestant.thinking.lower()
        level = next((known for known in THINKING_LEVELS if known == own), None)
        if own and not level:
            raise InputError(f"{own!r} is no level; use one of {', '.join(THINKING_LEVELS)}.")
        name, models = contestant.model or options.model, self._preflight.models
        asked = Options(model=name, thinking=level or options.thinking)
        model, level = await first_model(asked, self.settings, View(), models, self.credentials)
        if not model.routed:
            level = model.supported_level(level)
            seats = [Seat(_in_a_protocol_of(harness, model), level)]
        elif harness.package or str(model) != _AUTO:
            raise InputError(f"{contestant.harness} cannot use {model}; name one model.")
        else:
            uncapped = Ledger.at(new_ledger_path(), Limits(), Path())
            routing = Routing(models.routers[_AUTO], models, uncapped, lambda: self.settings.model)
            await routing.resolve()
            seats = [Seat(one.model, one.level(level), one.name) for one in routing.lanes.values()]
            if seats[0].model == seats[1].model and seats[0].thinking == seats[1].thinking:
                raise InputError(
                    f"Both lanes of {_AUTO} are {seats[0].model}; set `modelRouting.executer`."
                )
        for seat in seats:
            await self.credentials.access(seat.model)
        return Seated(replace(contestant, model=str(model), thinking=level), harness, seats)


def _in_a_protocol_of(harness: Harness, model: Model) -> Model:
    """Many servers speak several. One that does not says so at the first request."""
    if model.api in harness.protocols:
        return model
    api, provider = harness.protocols[0], Providers({}).rows.get(model.provider)
    unversioned = model.api in ("anthropic-messages", "ollama-chat")
    usual = under_v1(model) if unversioned else model.base_url
    return replace(
        model, api=api, base_url=provider.api_urls.get(api, usual) if provider else usual
    )
