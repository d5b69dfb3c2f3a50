"""From what the user typed, or from nothing, to one model."""

from dexter.ai.credentials import Credentials
from dexter.ai.discovery import Server
from dexter.ai.model import THINKING_LEVELS, Model, ThinkingLevel, is_loopback
from dexter.ai.providers import Providers
from dexter.ai.transport import Transport
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject


class Models:
    def __init__(self, providers: Providers, credentials: Credentials, transport: Transport):
        self._providers, self._credentials, self._transport = providers, credentials, transport

    async def named(self, name: str) -> tuple[Model, ThinkingLevel | None]:
        """Resolve `[provider/]id[:thinking]`. An id may itself hold `/` and `:`."""
        stem, _, suffix = name.rpartition(":")
        level = next((level for level in THINKING_LEVELS if level == suffix.lower()), None)
        if found := await self._matches(name):
            level = None
        elif level and stem:
            found = await self._matches(name := stem)
        found = found or await self._matches(name, loosely=True)
        if not found:
            raise await self._unknown(name)
        usable = [match for match in found if self._credentials.available(match[0])] or found
        if len({model_id for _, model_id in usable}) > 1:
            options = ", ".join("/".join(match) for match in usable[:8])
            raise InputError(f"{name!r} matches several models; choose one of {options}.")
        return await self._load(*usable[0]), level

    async def default(self) -> Model:
        """The user's own provider, else one with a key, else a server on this machine."""
        rows = self._providers.rows
        order = dict.fromkeys([*self._providers.configured, *rows])
        for name in sorted(order, key=lambda name: rows[name].local and not rows[name].models):
            if not self._credentials.available(name) or not self._has_models(name):
                continue
            provider = rows[name]
            own = provider.models[0].get("id") if provider.models else None
            chosen = own or provider.default_model or await (await self._server(name)).best_model()
            if chosen:
                return await self._load(name, chosen)
        keys = ", ".join(dict.fromkeys(row.env[0] for row in rows.values() if row.default_model))
        raise InputError(
            f"No model is set up; set one of {keys}, start Ollama or llama.cpp with a model that "
            "calls tools, or run `dexter local start`."
        )

    async def listing(self) -> list[tuple[Model, bool]]:
        """Every model and whether it can be used now, the usable first."""
        found = []
        for name in self._providers.rows:
            usable = self._credentials.available(name)
            for row in (await self._rows(name)).values() if usable or not self._asks(name) else ():
                found.append((self._providers.build(name, row), usable))
        return sorted(found, key=lambda entry: not entry[1])

    async def _matches(self, name: str, loosely: bool = False) -> list[tuple[str, str]]:
        def fits(wanted: str, model_id: str) -> bool:
            if loosely:
                return wanted in model_id.lower()
            return model_id.lower() in (wanted, f"{wanted}:latest")

        prefix, slash, rest = name.lower().partition("/")
        names = list(self._providers.rows)
        owner = next((n for n in names if slash and n.lower() == prefix), None)
        own = [(owner, i) for i in await self._rows(owner) if fits(rest, i)] if owner else []
        # `anthropic/x` may also be an id at a router, but code goes there only when asked.
        if owner:
            return own
        for asks in (False, True):
            group = [n for n in names if self._asks(n) == asks]
            group = [n for n in group if not asks or self._credentials.available(n)]
            if found := [
                (n, i) for n in group for i in await self._rows(n) if fits(name.lower(), i)
            ]:
                return found
        return []

    async def _unknown(self, name: str) -> InputError:
        import difflib

        owner = name.partition("/")[0]
        if owner in self._providers.rows and self._asks(owner):
            offered = ", ".join(await self._rows(owner))
            url = self._providers.rows[owner].base_url
            if offered:
                return InputError(f"{url} has no model {name!r}; it offers {offered}.")
            return InputError(f"No model server answers at {url}; start it and load a model.")
        known = [f"{n}/{i}" for n in self._providers.rows for i in self._providers.listed(n)]
        near = difflib.get_close_matches(name, known, cutoff=0.5)
        hint = f"did you mean {' or '.join(near)}?" if near else "see `dexter --list-models`."
        return InputError(f"There is no model {name!r}; {hint}")

    def _has_models(self, name: str) -> bool:
        provider = self._providers.rows[name]
        return bool(provider.models or provider.catalog or provider.base_url)

    def _asks(self, name: str) -> bool:
        """Whether the provider's models are known only to its server."""
        provider = self._providers.rows[name]
        return bool(provider.base_url) and not provider.models and not provider.catalog

    async def _rows(self, name: str) -> dict[str, JsonObject]:
        if not self._asks(name):
            return self._providers.listed(name)
        return {
            model_id: {"id": model_id} for model_id in await (await self._server(name)).models()
        }

    async def _server(self, name: str, row: JsonObject | None = None) -> Server:
        model = self._providers.build(name, row or {"id": ""})
        return Server(self._transport, model.base_url, await self._credentials.headers(model))

    async def _load(self, name: str, model_id: str) -> Model:
        row = self._providers.listed(name).get(model_id, {"id": model_id})
        model = self._providers.build(name, row)
        override = self._providers.rows[name].model_overrides.get(model_id, {})
        unsized = "contextWindow" not in row and "contextWindow" not in override
        if self._asks(name) or (unsized and is_loopback(model.base_url)):
            told = await (await self._server(name, row)).describe(model_id)
            return self._providers.build(name, told | row)
        return model
