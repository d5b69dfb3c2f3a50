"""Finding a provider's key. Keys stay in this object and never enter `os.environ`."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from dexter.ai.access import Access
from dexter.ai.model import Model
from dexter.ai.providers import Providers
from dexter.ai.wire import wire_for
from dexter.system import processes
from dexter.system.documents import read_document, update_document
from dexter.system.errors import InputError
from dexter.system.paths import Place

KEY_COMMAND_SECONDS = 10.0
MIN_SECRET_CHARS = 8
"""A shorter key, such as `none`, is a placeholder whose text also occurs innocently."""
_REFERENCE = re.compile(r"\$(?:([$!])|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)
_SECRET_HEADER = re.compile("auth|key|token|secret", re.IGNORECASE)


class _Stored(Struct):
    type: str = "api_key"
    key: str | None = None
    env: dict[str, str] = {}
    """Variables that beat the process's, for this provider alone."""


class Keys(Struct, frozen=True):
    """Those that a child agent would not find itself, or only by running their commands again."""

    given: dict[str, str] = {}
    from_commands: dict[str, str] = {}


class Credentials:
    """`--api-key` beats auth.json, which beats models.json, which beats the environment."""

    def __init__(self, providers: Providers, keys: Keys | None = None) -> None:
        self._providers = providers
        self.read_stored()
        self._given = dict(keys.given if keys else {})
        self._from_commands = dict(keys.from_commands if keys else {})
        self._expired: set[str] = set()

    def read_stored(self) -> None:
        self._stored = read_document(Place.AUTH.path, dict[str, _Stored])

    def give(self, provider: str, key: str) -> None:
        self._given[provider] = key.strip()

    def keys(self) -> Keys:
        return Keys(dict(self._given), dict(self._from_commands))

    def missing(self, name: str) -> str | None:
        """The variable that a request would lack, judged without running a key command."""
        if name in self._given:
            return None
        if not (source := self._source(name)):
            return self._providers.rows[name].env[0] if self._needs_key(name) else None
        try:
            _expand(source, self._environment(name))
        except KeyError as unset:
            return str(unset.args[0])
        return None

    def available(self, name: str) -> bool:
        return self.missing(name) is None

    async def access(self, model: Model) -> Access:
        return Access(model.base_url, await self.headers(model))

    async def headers(self, model: Model) -> dict[str, str]:
        name = model.provider
        provider = self._providers.rows[name]
        key = self._given.get(name) or await self._resolve(self._source(name) or "", name)
        if not key and self._needs_key(name):
            raise InputError(f"There is no key for {name}; set {provider.env[0]}.")
        headers = wire_for(model).headers(key)
        if key and provider.auth_header:
            headers["authorization"] = f"Bearer {key}"
        for header, value in model.headers.items():
            headers[header.lower()] = await self._resolve(value, name)
        return headers

    async def renew(self, model: Model) -> bool:
        """Run the key commands again, since a token can expire, and say whether a key changed."""
        before = await self.headers(model)
        self._expired.update(self._from_commands.values())
        self._from_commands.clear()
        return await self.headers(model) != before

    def variables(self) -> set[str]:
        """The environment variables that any provider takes a key from."""
        names = {name for provider in self._providers.rows.values() for name in provider.env}
        for source in self._sources():
            names |= _named_in(source)
        return names & os.environ.keys()

    def variables_behind(self, name: str) -> list[str]:
        """Those of the process without which the provider would not have its key."""
        stored = self._stored.get(name, _Stored())
        return sorted(_named_in(self._source(name) or "") & os.environ.keys() - stored.env.keys())

    def secrets(self) -> set[str]:
        """Every key known so far."""
        known = {*self._given.values(), *self._from_commands.values(), *self._expired}
        known.update(os.environ[name].strip() for name in self.variables())
        for entry in self._stored.values():
            known.update(value for name, value in entry.env.items() if _SECRET_HEADER.search(name))
        for source in self._sources():
            if not source.startswith("!"):
                with suppress(KeyError):
                    known.add(_expand(source, os.environ).removeprefix("Bearer "))
        return {key for key in known if len(key) >= MIN_SECRET_CHARS}

    def _sources(self) -> list[str]:
        """Every key and secret header, as it is written."""
        sources = [entry.key for entry in self._stored.values()]
        for row in self._providers.rows.values():
            sources.append(row.api_key)
            models = (*row.models, *row.model_overrides.values())
            for headers in (row.headers, *(model.get("headers") for model in models)):
                if isinstance(headers, dict):
                    sources += (value for n, value in headers.items() if _SECRET_HEADER.search(n))
        return [source for source in sources if source and isinstance(source, str)]

    def _needs_key(self, name: str) -> bool:
        provider = self._providers.rows[name]
        own_scheme = any(map(_SECRET_HEADER.search, provider.headers))
        return bool(provider.env) and not provider.local and not own_scheme

    def _environment(self, name: str) -> Mapping[str, str]:
        stored = self._stored.get(name)
        return {**os.environ, **stored.env} if stored and stored.env else os.environ

    def _source(self, name: str) -> str | None:
        """The key as it is written: a literal, a `$VARIABLE` or a `!command`."""
        provider = self._providers.rows[name]
        stored = self._stored.get(name)
        if stored and stored.type == "api_key" and stored.key:
            return stored.key
        env = self._environment(name)
        return provider.api_key or next((v for v in provider.env if env.get(v, "").strip()), None)

    async def _resolve(self, source: str, provider: str) -> str:
        env = self._environment(provider)
        if not source.startswith("!"):
            try:
                return _expand(source, env)
            except KeyError as unset:
                raise InputError(
                    f"{provider} needs the variable {unset.args[0]}; set it."
                ) from None
        if source not in self._from_commands:
            command = processes.program(["/bin/sh", "-c", source[1:]], keep_stderr=False)
            done = await processes.run(command, Path("/"), env, KEY_COMMAND_SECONDS)
            if done.code != 0 or not done.output.strip():
                raise InputError(f"The key command of {provider} gave no key; run it to see why.")
            self._from_commands[source] = done.output.strip()
        return self._from_commands[source]


def store_key(provider: str, key: str) -> None:
    entry = {"type": "api_key", "key": re.sub(r"\$|^!", r"$\g<0>", key)}
    update_document(Place.AUTH.path, lambda stored: stored.update({provider: entry}))


def _named_in(source: str) -> set[str]:
    """What could be a variable's name."""
    if source.startswith("!"):
        return set()
    return {
        source,
        *(found[2] or found[3] for found in _REFERENCE.finditer(source) if not found[1]),
    }


def _expand(source: str, env: Mapping[str, str]) -> str:
    """Fill in `$NAME`, `${NAME}` or a bare name. Raises KeyError for an unset or blank variable."""

    def value_of(found: re.Match[str]) -> str:
        name = found[2] or found[3]
        if value := found[1] or env.get(name, "").strip():
            return value
        raise KeyError(name)

    if source.startswith("!"):
        return source
    return env.get(source, "").strip() or _REFERENCE.sub(value_of, source).strip()
