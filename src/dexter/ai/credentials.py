"""Finding a provider's key. Keys stay in this object and never enter `os.environ`."""

import os
import re
from pathlib import Path

from msgspec import Struct

from dexter.ai.model import Model
from dexter.ai.providers import Providers
from dexter.ai.wire import wire_for
from dexter.system import processes
from dexter.system.documents import read_document
from dexter.system.errors import InputError
from dexter.system.paths import Place

KEY_COMMAND_SECONDS = 10.0
MIN_SECRET_CHARS = 8
"""A shorter key, such as `none`, is a placeholder whose text also occurs innocently."""
_REFERENCE = re.compile(r"\$(?:([$!])|(\w+)|\{(\w+)\})", re.ASCII)
_SECRET_HEADER = re.compile("auth|key|token|secret", re.IGNORECASE)


class _Stored(Struct):
    type: str = "api_key"
    key: str | None = None


class Credentials:
    """`--api-key` beats auth.json, which beats the environment, which beats models.json."""

    def __init__(self, providers: Providers) -> None:
        self._providers = providers
        self._stored = read_document(Place.AUTH.path, dict[str, _Stored])
        self._given: dict[str, str] = {}
        self._from_commands: dict[str, str] = {}

    def give(self, provider: str, key: str) -> None:
        self._given[provider] = key

    def available(self, name: str) -> bool:
        """Whether a request could be made, judged without running a key command."""
        try:
            source = self._source(name)
            return bool(_expand(source)) if source else not self._needs_key(name)
        except KeyError:
            return False

    async def headers(self, model: Model) -> dict[str, str]:
        name = model.provider
        provider = self._providers.rows[name]
        source = self._source(name)
        key = await self._resolve(source, name) if source else None
        if not key and self._needs_key(name):
            raise InputError(f"There is no key for {name}; set {provider.env[0]}.")
        headers = wire_for(model).headers(key)
        if key and provider.auth_header:
            headers["authorization"] = f"Bearer {key}"
        for header, value in model.headers.items():
            headers[header.lower()] = await self._resolve(value, name)
        return headers

    def variables(self) -> set[str]:
        """The environment variables that any provider takes a key from."""
        names = {name for provider in self._providers.rows.values() for name in provider.env}
        for source in self._sources():
            if not source.startswith("!"):
                names.update(found[2] or found[3] for found in _REFERENCE.finditer(source))
                names.add(source)
        return names & os.environ.keys()

    def secrets(self) -> set[str]:
        """Every key known so far."""
        known = {*self._given.values(), *self._from_commands.values()}
        known.update(os.environ[name].strip() for name in self.variables())
        known.update(source for source in self._keys() if source not in os.environ)
        return {key for key in known if len(key) >= MIN_SECRET_CHARS}

    def _keys(self) -> list[str]:
        rows = self._providers.rows.values()
        keys = [*(entry.key for entry in self._stored.values()), *(row.api_key for row in rows)]
        return [key for key in keys if key]

    def _sources(self) -> list[str]:
        headers = [
            value
            for row in self._providers.rows.values()
            for holder in (row.headers, *(model.get("headers") for model in row.models))
            if isinstance(holder, dict)
            for header, value in holder.items()
            if _SECRET_HEADER.search(header)
        ]
        return [*self._keys(), *map(str, headers)]

    def _needs_key(self, name: str) -> bool:
        provider = self._providers.rows[name]
        own_scheme = any(map(_SECRET_HEADER.search, provider.headers))
        return bool(provider.env) and not provider.local and not own_scheme

    def _source(self, name: str) -> str | None:
        """The key as it is written: a literal, a `$VARIABLE` or a `!command`."""
        if name in self._given:
            return re.sub(r"\$|^!", r"$\g<0>", self._given[name])
        provider = self._providers.rows[name]
        stored = self._stored.get(name)
        if stored and stored.type == "api_key" and stored.key:
            return stored.key
        variable = next((v for v in provider.env if os.environ.get(v, "").strip()), None)
        return f"${variable}" if variable else provider.api_key

    async def _resolve(self, source: str, provider: str) -> str:
        if not source.startswith("!"):
            try:
                return _expand(source)
            except KeyError as unset:
                raise InputError(
                    f"{provider} needs the variable {unset.args[0]}; set it."
                ) from None
        if source not in self._from_commands:
            command = processes.program(["/bin/sh", "-c", source[1:]], keep_stderr=False)
            done = await processes.run(command, Path("/"), os.environ, KEY_COMMAND_SECONDS)
            if done.code != 0 or not done.output.strip():
                raise InputError(f"The key command of {provider} gave no key; run it to see why.")
            self._from_commands[source] = done.output.strip()
        return self._from_commands[source]


def _expand(source: str) -> str:
    """Fill in `$NAME` and `${NAME}`. A bare variable name is the form of older pi files."""
    if source.startswith("!"):
        return source
    if value := os.environ.get(source):
        return value.strip()
    return _REFERENCE.sub(
        lambda found: found[1] or os.environ[found[2] or found[3]], source
    ).strip()
