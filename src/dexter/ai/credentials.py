"""Getting a provider's key. Keys stay in this object and never enter `os.environ`."""

import os
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.ai import cloud
from dexter.ai.access import Access, filled_url
from dexter.ai.key_origins import KeyOrigins
from dexter.ai.key_text import SECRET_NAME, expand, variables_in, without_variables
from dexter.ai.login.logins import Logins, expired
from dexter.ai.login.stored import Mistyped
from dexter.ai.model import Model
from dexter.ai.providers import Providers
from dexter.ai.wire import wire_for
from dexter.system import processes
from dexter.system.documents import read_document
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place

KEY_COMMAND_SECONDS = 10.0
MIN_SECRET_CHARS = 8
"""A shorter key, such as `none`, is a placeholder whose text also occurs innocently."""


class Keys(Struct, frozen=True):
    """Those that a child agent would not find itself, or only by asking for them again."""

    given: dict[str, str] = {}
    from_commands: dict[str, str] = {}
    from_keychain: dict[str, str | None] = {}


class Credentials(KeyOrigins):
    """Fetches and renews the key from its origin, and remembers every key that must be masked."""

    def __init__(self, providers: Providers, keys: Keys | None = None) -> None:
        keys = keys or Keys()
        super().__init__(providers, Logins(keys.from_keychain), keys.given)
        self._from_commands = dict(keys.from_commands)
        self._expired: set[str] = set()
        self._accounts: dict[tuple[str, str], cloud.Account] = {}

    def read_stored(self) -> None:
        self._logins.read()

    async def unlock(self) -> None:
        """Learn the keys in the keychain, to mask them and to hand them to children."""
        await self._logins.unlock()

    def lost(self) -> list[str]:
        """The providers whose login `unlock` did not find in the keychain."""
        entries, items = self._logins.entries, self._logins.items
        return [name for name, one in entries.items() if one.account and not items.get(one.account)]

    def mistyped(self) -> list[InputError]:
        entries = self._logins.entries.items()
        return [login.error(name) for name, login in entries if isinstance(login, Mistyped)]

    def give(self, provider: str, key: str | None) -> None:
        """None takes it back."""
        if old := self._given.pop(provider, None):
            self._expired.add(old)
        if key is not None:
            self._given[provider] = key.strip()

    def keys(self) -> Keys:
        return Keys(dict(self._given), dict(self._from_commands), dict(self._logins.items))

    async def access(self, model: Model) -> Access:
        name = model.provider
        provider, account = self._providers.rows[name], self._account(name)
        key, is_token = await self._key(name)
        signed = not key and self._has_cloud(name)
        if not key and not signed and self._needs_key(name):
            raise self._no_key(name)
        headers = wire_for(model).headers(key)
        if is_token:  # whatever header the protocol has for a key
            headers = {header: value for header, value in headers.items() if value != key}
        if key and (is_token or provider.auth_header):
            headers["authorization"] = f"Bearer {key}"
        for header, value in model.headers.items():
            headers[header.lower()] = await self._resolve(value, name)
        if account is None:
            access = Access(filled_url(model, self._environment(name)), headers)
        elif signed:
            access = await account.access(model, headers)
        else:
            access = Access(account.address(model), headers)
        return replace(access, provenance=self._provenance(model))

    async def headers(self, model: Model) -> dict[str, str]:
        """Raises unless a request could be sent now."""
        return (await self.access(model)).headers

    def is_refusal(self, model: Model, status: int | None) -> bool:
        """Whether the status may mean that the key has ended. AWS says so with a 403."""
        is_aws = self._providers.rows[model.provider].cloud == "aws"
        return status == 401 or (status == 403 and is_aws)

    async def renew(self, model: Model) -> bool:
        """Get the key anew, since a token can expire and the user can log in again, and say
        whether it changed."""
        before = await self.headers(model)
        self._expired.update(self._from_commands.values())
        self._from_commands.clear()
        self._logins.refuse(model.provider)
        self._logins.read()
        if account := self._account(model.provider):
            account.refuse()
        signed_with = set(account.secrets) if account else None
        after = await self.headers(model)
        return after != before or (account is not None and account.secrets != signed_with)

    def variables(self, among: Mapping[str, str] = os.environ) -> set[str]:
        """The environment variables that any provider takes a key from."""
        names = {name for provider in self._providers.rows.values() for name in provider.env}
        for source in self._sources():
            names |= variables_in(source)
        return names & among.keys()

    def secrets(self) -> set[str]:
        """Every key known so far, as it is sent and as it is written."""
        self._logins.notice_changes()
        sources, logins = self._sources(), self._logins.seen
        named = set[str]().union(*map(variables_in, sources))
        known = {*self._given.values(), *self._from_commands.values(), *self._expired}
        known.update(os.environ[name].strip() for name in self.variables())
        known.update(*(account.secrets for account in self._accounts.values()))
        for login in logins:
            known.update(filter(None, [login.access, login.refresh]))
            known.update(login.texts if isinstance(login, Mistyped) else ())
            known.update(v for n, v in login.env.items() if n in named or SECRET_NAME.search(n))
        envs = [ChainMap(login.env, os.environ) for login in logins if login.env]
        for source in sources:
            known.update(_forms_of(source, [os.environ, *envs]))
        return {key for key in known if len(key) >= MIN_SECRET_CHARS}

    async def search_key(self, source: str) -> str:
        """The value of the setting `webSearch.apiKey`."""
        self._search_sources.add(source)
        return await self._resolve(source, "web_search")

    @cached_property
    def _search_sources(self) -> set[str]:
        """Read here, so that it is guarded before any search and wherever a provider's key is."""
        with suppress(InputError, OSError):  # loading the settings reports these
            match read_document(Place.SETTINGS.path, JsonObject):
                case {"webSearch": {"apiKey": str(source)}}:
                    return {source}
                case _:
                    pass
        return set()

    def _sources(self) -> list[str]:
        """Every key and secret header, as it is written."""
        sources = [*self._search_sources, *(login.key for login in self._logins.seen)]
        for row in self._providers.rows.values():
            sources.append(row.api_key)
            models = (*row.models, *row.media, *row.model_overrides.values())
            for headers in (row.headers, *(model.get("headers") for model in models)):
                if isinstance(headers, dict):
                    sources += (value for n, value in headers.items() if SECRET_NAME.search(n))
        return [source for source in sources if source and isinstance(source, str)]

    def _provenance(self, model: Model) -> str:
        name, in_headers = model.provider, any(map(SECRET_NAME.search, model.headers))
        origin = self.origin(name)
        if in_headers and not origin:
            return f"The request to {name} had the key in the provider's `headers`"
        remedy = f"; `dexter login {name}` stores a new one" * (name not in self._given)
        return f"The request to {name} had {origin or 'no key'}{remedy}"

    def _no_key(self, name: str) -> InputError:
        provider = self._providers.rows[name]
        if self._login(name).has_token:
            return expired(name)
        variable = f"set {provider.env[0]}, or " if provider.env else ""
        return InputError(f"There is no key for {name}; {variable}run `dexter login {name}`.")

    async def _key(self, name: str) -> tuple[str, bool]:
        """With whether it is an OAuth token."""
        if key := self._given.get(name):
            return key, False
        if not (owner := self._login_owner(name)):
            return await self._resolve(self._source(name), name), False
        if isinstance(login := self._login(owner), Mistyped):
            raise login.error(owner)
        if login.has_token:
            if token := await self._logins.token(name, self._providers.rows[name]):
                return token, True
        elif source := (await self._logins.opened(owner)).key:
            return await self._resolve(source, owner), False
        return await self._key(name)  # another process has changed the login

    def _account(self, name: str) -> cloud.Account | None:
        if not (kind := self._providers.rows[name].cloud):
            return None
        if (which := (name, str(self._login(name).env))) not in self._accounts:
            self._accounts[which] = cloud.account(kind, self._login(name).env)
        return self._accounts[which]

    async def _resolve(self, source: str, provider: str) -> str:
        env = self._environment(provider)
        if not source.startswith("!"):
            try:
                return expand(source, env)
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


def _forms_of(source: str, envs: Iterable[Mapping[str, str]]) -> Iterator[str]:
    """The keys that it stands for, and its own text if that holds more than variables' names."""
    if source.startswith("!"):
        return
    source = source.removeprefix("Bearer ")
    literal = without_variables(source)
    if literal != source and len(literal) >= MIN_SECRET_CHARS:
        yield source
    for env in envs:
        with suppress(KeyError):
            yield expand(source, env).removeprefix("Bearer ")
