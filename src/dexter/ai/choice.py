"""From what the user typed, or from nothing, to one model."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from dexter.ai.credentials import Credentials
from dexter.ai.discovery import Server
from dexter.ai.messages import Message
from dexter.ai.model import THINKING_LEVELS, Model, ThinkingLevel, is_loopback
from dexter.ai.providers import Providers
from dexter.ai.transport import Transport
from dexter.ai.wire import wire_for
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.text import bare_urls, listed, one_line

_MAX_SUGGESTIONS = 8
_USUAL_KEYS = "ZAI_API_KEY or ANTHROPIC_API_KEY"
_WHY_NO_MODELS = {
    200: "has no model; load one",
    401: "refused to list its models; check the key",
    403: "refused to list its models; check the key",
    503: "is still loading; try again shortly",
}

Match = tuple[str, str]
"""A provider's id and a model's."""
Fits = Callable[[str, JsonObject], bool]
Purpose = Literal["turn", "summary"]
LaneModels = Callable[[], Mapping[str, str | None]]
ChooseLane = Callable[[Purpose, list[Message]], str | Awaitable[str]]


class Router(Struct, frozen=True):
    """A name that is chosen like a model's, and sends each request to one of several."""

    model: Model
    lanes: LaneModels
    choose: ChooseLane


class NoModel(InputError):
    """Nothing is configured, and no local server answers."""


class Models:
    def __init__(
        self,
        providers: Providers,
        credentials: Credentials,
        transport: Transport,
        routers: Mapping[str, Router] = {},
    ) -> None:
        self.routers = routers
        self._providers, self._credentials, self._transport = providers, credentials, transport
        self._order = list(dict.fromkeys([*providers.configured, *providers.rows]))
        self._servers: dict[tuple[str, str], Server] = {}
        """Kept for one look-up, so that a silent address costs one wait."""

    async def named(self, name: str) -> tuple[Model, ThinkingLevel | None]:
        """Resolve `[provider/]id[:thinking]`. An id may itself hold `/` and `:`."""
        self._servers.clear()
        stem, level = _split_level(name)
        if router := self.router(name):
            return router.model, level
        owner, groups = self._provider(stem.removesuffix("/")), self._groups()
        for group in groups:
            if found := await self._matches(name, _is_named, group):
                return await self._load_one(name, found), None
            if level and (found := await self._matches(stem, _is_named, group)):
                return await self._load_one(stem, found), level
            if owner in group:
                break
        if owner and (chosen := await self._first_choice(owner)):
            return await self._load(owner, chosen), level
        for group in groups if stem.strip() and not owner else ():
            if found := await self._matches(stem, _holds, group):
                model = await self._load_one(stem, found)
                if self._providers.rows[model.provider].local or _is_short_for(stem, model):
                    return model, level
                raise await self._unknown(stem, str(model))
        raise await self._unknown(stem)

    def router(self, name: str) -> Router | None:
        """Only its whole name finds one, so that it takes no part of a name from a real model."""
        return self.routers.get(_split_level(name)[0].lower())

    async def real(self, name: str | None) -> tuple[Model, ThinkingLevel | None]:
        """A model, by default `default`, to which a request can be sent now."""
        model, level = (await self.default(), None) if name is None else await self.named(name)
        if model.routed:
            raise InputError(f"{model} is itself a router; name a real model.")
        await self._credentials.headers(model)
        return model, level

    async def default(self) -> Model:
        """The user's own provider, else one with a key, else a server on this machine."""
        self._servers.clear()
        rows = self._providers.rows
        for name in sorted(self._order, key=lambda n: rows[n].local and not rows[n].models):
            set_up = self._credentials.available(name) and not self.has_incidental_key(name)
            if set_up and (chosen := await self._first_choice(name)):
                return await self._load(name, chosen)
        own = next(filter(None, map(self._credentials.missing, self._providers.configured)), None)
        raise NoModel(
            f"No model is set up; run `dexter login`, set a key such as {own or _USUAL_KEYS}, "
            "start Ollama or llama.cpp with a model that calls tools, or run `dexter local start`."
        )

    async def listing(self, warn: Callable[[str], None], everything: bool = False) -> list[Model]:
        """The models that have a key, and then, for `everything`, the others. One that is set up
        wrongly gives a warning."""
        self._servers.clear()
        found = []
        usable = [name for name in self._order if self._credentials.available(name)]
        others = [name for name in self._order if name not in usable and not self._discovers(name)]
        for name in usable + others if everything else usable:
            try:
                rows = await self._rows(name)
            except InputError as error:
                warn(str(error))
                continue
            default = self._providers.rows[name].default_model
            for row in sorted(rows.values(), key=lambda row: row["id"] != default):
                try:
                    model = self._providers.build(name, row)
                    if name in usable:
                        wire_for(model)
                    found.append(model)
                except InputError as error:
                    warn(str(error))
        return found

    def nearest(self, name: str) -> list[str]:
        """The names that the user may have meant."""
        from dexter.ai.suggestions import nearest

        known = {owner: self._providers.listed(owner).keys() for owner in self._order}
        known = {owner: ids for owner, ids in known.items() if ids or self._discovers(owner)}
        return nearest(name, known, self._credentials.available)

    def _groups(self) -> list[list[str]]:
        """The providers in the order in which a name is sought: lists, and then servers, that the
        user has set up; those with a key by chance; and the bulk of the catalog."""
        groups: list[list[str]] = [[], [], [], []]
        for name in self._order:
            if self._credentials.available(name):
                groups[2 if self.has_incidental_key(name) else self._discovers(name)].append(name)
            elif not self._discovers(name):
                groups[3].append(name)
        return groups

    def has_incidental_key(self, name: str) -> bool:
        """Whether its key may have been set for another tool or provider."""
        if self._credentials.is_borrowed(name):
            return True
        provider = self._providers.rows[name]
        if not provider.opt_in or name in self._providers.configured:
            return False
        return any(found in provider.env for found in self._credentials.variables_behind(name))

    async def _load_one(self, name: str, found: list[Match]) -> Model:
        """Of several providers of one id, the first."""
        found = [match for match in found if name in (match[1], "/".join(match))] or found
        if len({model_id for _, model_id in found}) > 1:
            options = listed(map("/".join, found), _MAX_SUGGESTIONS)
            raise InputError(f"{name!r} matches several models; choose one of {options}.")
        return await self._load(*found[0])

    def _provider(self, name: str) -> str | None:
        return next((known for known in self._order if known.lower() == name.lower()), None)

    async def _first_choice(self, name: str) -> str | None:
        provider = self._providers.rows[name]
        if provider.default_model:
            return provider.default_model
        if self._discovers(name):
            return await (await self._server(name)).best_model()
        rows = self._providers.listed(name)
        return provider.models[0]["id"] if provider.models else next(iter(rows), None)

    async def _matches(self, name: str, fits: Fits, group: list[str]) -> list[Match]:
        prefix, slash, rest = (wanted := name.lower()).partition("/")
        # `anthropic/x` may also be an id at a router, but code goes there only when asked.
        if slash and (owner := self._provider(prefix)):
            rows = await self._rows(owner, rest)
            return [(owner, i) for i in rows if fits(rest, rows[i])]
        found: list[Match] = []
        for owner in group:
            with suppress(InputError):  # a provider's fault shows when it is named
                rows = await self._rows(owner, wanted)
                found += [(owner, i) for i in rows if fits(wanted, rows[i])]
        return found

    async def _unknown(self, name: str, *like: str) -> InputError:
        owner = self._provider(name.partition("/")[0])
        if owner and self._discovers(owner):
            server, url = await self._server(owner), bare_urls(self._providers.rows[owner].base_url)
            if offered := one_line(", ".join(await server.models()), 1000):
                return InputError(f"{url} has no model {name!r}; it offers {offered}.")
            if why := _WHY_NO_MODELS.get(server.status):
                return InputError(f"The server at {url} {why}.")
            return InputError(f"No model server answers at {url}; start it and load a model.")
        near = dict.fromkeys([*like, *self.nearest(name)])
        hint = f"choose {' or '.join(near)}" if near else "see `dexter --list-models`"
        return InputError(f"There is no model {name!r}; {hint}, or add it to models.json.")

    def _discovers(self, name: str) -> bool:
        """Whether the provider's models are known only to its server."""
        provider = self._providers.rows[name]
        known = provider.models or provider.catalog or (provider.media and not provider.local)
        return bool(provider.base_url) and not known

    async def _rows(self, name: str, holding: str = "") -> dict[str, JsonObject]:
        if not self._discovers(name):
            return self._providers.listed(name, holding)
        return {id: {"id": id} for id in await (await self._server(name)).models()}

    async def _server(self, name: str, row: JsonObject | None = None) -> Server:
        model = self._providers.build(name, row or {"id": "*"})
        root = wire_for(model).root
        if (which := (name, root(model))) not in self._servers:
            access = await self._credentials.access(model)
            address = root(replace(model, base_url=access.base_url))
            self._servers[which] = Server(self._transport, address, access.headers)
        return self._servers[which]

    async def _load(self, name: str, model_id: str) -> Model:
        provider = self._providers.rows[name]
        row = self._providers.listed(name, model_id).get(model_id, {"id": model_id})
        model = self._providers.build(name, row)
        unsized = "contextWindow" not in row | provider.model_overrides.get(model_id, {})
        if self._discovers(name) or (unsized and (provider.local or is_loopback(model.base_url))):
            told = await (await self._server(name, row)).describe(model_id)
            return self._providers.build(name, told | row)
        return model


def _split_level(name: str) -> tuple[str, ThinkingLevel | None]:
    stem, _, suffix = name.rpartition(":")
    level = next((level for level in THINKING_LEVELS if stem and level == suffix.lower()), None)
    return stem if level else name, level


def _is_named(wanted: str, row: JsonObject) -> bool:
    return row["id"].lower() in (wanted, f"{wanted}:latest")


def _is_short_for(part: str, model: Model) -> bool:
    """False if the part may be the whole name of a model that is gone. A stored `gpt-5.5` must not
    come to mean `gpt-5.5-pro`, at six times the price."""
    part, model_id = part.lower(), model.id.lower()
    if part.isalpha():
        return model_id.endswith(part) or not model_id.rpartition("/")[2].startswith(part)
    ends = model_id.endswith((f"-{part}", f"/{part}")) or model.name.lower() == part
    return ends and "/" not in part


def _holds(wanted: str, row: JsonObject) -> bool:
    return wanted in row["id"].lower() or wanted in str(row.get("name", "")).lower()
