"""Finding a provider's key. Keys stay in this object and never enter `os.environ`."""

import os
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.ai import cloud
from dexter.ai.access import PLACEHOLDER, Access, filled_url
from dexter.ai.login.logins import Logins, expired
from dexter.ai.login.stored import Login, Mistyped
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
_REFERENCE = re.compile(r"\$(?:([$!])|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)
_SECRET_HEADER = re.compile("auth|key|token|secret", re.IGNORECASE)
_NO_LOGIN = Login()


class Keys(Struct, frozen=True):
    """Those that a child agent would not find itself, or only by asking for them again."""

    given: dict[str, str] = {}
    from_commands: dict[str, str] = {}
    from_keychain: dict[str, str | None] = {}


class Credentials:
    """The first of these wins: `--api-key`, a login, models.json, the key stored for an alias,
    the provider's variable, and a cloud's own credentials. A variable that the alias does not
    read beats its key."""

    def __init__(self, providers: Providers, keys: Keys | None = None) -> None:
        self._providers, keys = providers, keys or Keys()
        self._logins = Logins(keys.from_keychain)
        self._given, self._from_commands = dict(keys.given), dict(keys.from_commands)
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

    def missing(self, name: str) -> str | None:
        """The variable that a request would lack, judged without asking anything or anyone."""
        provider, env = self._providers.rows[name], self._environment(name)
        source = "" if name in self._given else self._source(name)
        if not (name in self._given or source or self._holder(name)) and self._needs_key(name):
            return None if self._has_cloud(name) else (*provider.env, "a login")[0]
        try:
            _expand(source, env)
        except KeyError as unset:
            return str(unset.args[0])
        wanted = () if provider.cloud else PLACEHOLDER.findall(provider.base_url)
        return next((variable for variable in wanted if not env.get(variable, "").strip()), None)

    def available(self, name: str) -> bool:
        return self.missing(name) is None

    def is_borrowed(self, name: str) -> bool:
        """Whether it has only what was set up for something else: an alias's key, or a cloud's
        credentials."""
        if name in self._given or name in self._logins.entries:
            return False
        unasked = not self._source(name) and name not in self._providers.configured
        return bool(self._holder(name)) or (unasked and self._has_cloud(name))

    def origin(self, name: str) -> str:
        """Where its key comes from, in words. Blank if there is nothing to say."""
        provider = self._providers.rows[name]
        if name in self._given:
            return "a key from --api-key"
        if variables := self.variables_behind(name):
            return f"a key from the variable {variables[0]}"
        if holder := self._holder(name):
            if isinstance(login := self._logins.entries[holder], Mistyped):
                return f"nothing usable: the entry of {holder} in auth.json {login.fault}"
            key = "a key" if holder == name else f"{holder}'s key"
            what = "a login" if login.has_token else key
            return f"{what} from {'the keychain' if login.account else 'auth.json'}"
        if provider.api_key:
            return "the provider's `apiKey`"
        if provider.cloud and self._has_cloud(name):
            return f"{cloud.CLOUDS[provider.cloud].name} credentials"
        return ""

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
            names |= _named_in(source)
        return names & among.keys()

    def variables_behind(self, name: str) -> list[str]:
        """Those of the process without which the provider would not have its key."""
        named, own = _named_in(source := self._source(name)), self._login(name).env
        if not (source or self._holder(name)) and self._providers.rows[name].cloud == "aws":
            named = set() if "AWS_PROFILE" in own else {"AWS_SECRET_ACCESS_KEY"}
        return sorted(named & os.environ.keys() - own.keys())

    def secrets(self) -> set[str]:
        """Every key known so far, as it is sent and as it is written."""
        self._logins.notice_changes()
        sources, logins = self._sources(), self._logins.seen
        named = set[str]().union(*map(_named_in, sources))
        known = {*self._given.values(), *self._from_commands.values(), *self._expired}
        known.update(os.environ[name].strip() for name in self.variables())
        known.update(*(account.secrets for account in self._accounts.values()))
        for login in logins:
            known.update(filter(None, [login.access, login.refresh]))
            known.update(login.texts if isinstance(login, Mistyped) else ())
            known.update(v for n, v in login.env.items() if n in named or _SECRET_HEADER.search(n))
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
                    sources += (value for n, value in headers.items() if _SECRET_HEADER.search(n))
        return [source for source in sources if source and isinstance(source, str)]

    def _provenance(self, model: Model) -> str:
        name, in_headers = model.provider, any(map(_SECRET_HEADER.search, model.headers))
        origin = self.origin(name)
        if in_headers and not origin:
            return f"The request to {name} had the key in the provider's `headers`"
        remedy = f"; `dexter login {name}` stores a new one" * (name not in self._given)
        return f"The request to {name} had {origin or 'no key'}{remedy}"

    def _needs_key(self, name: str) -> bool:
        provider = self._providers.rows[name]
        own_scheme = any(map(_SECRET_HEADER.search, provider.headers))
        keyed = provider.env or provider.oauth or provider.cloud
        return bool(keyed) and not provider.local and not own_scheme

    def _no_key(self, name: str) -> InputError:
        provider = self._providers.rows[name]
        if self._login(name).has_token:
            return expired(name)
        variable = f"set {provider.env[0]}, or " if provider.env else ""
        return InputError(f"There is no key for {name}; {variable}run `dexter login {name}`.")

    def _login(self, name: str) -> Login:
        return self._logins.entries.get(name) or _NO_LOGIN

    def _environment(self, name: str) -> Mapping[str, str]:
        own = self._login(name).env
        return {**os.environ, **own} if own else os.environ

    def _holder(self, name: str) -> str | None:
        """The provider whose login serves this one. A token that cannot be renewed serves until
        it ends."""
        provider, own = self._providers.rows[name], self._login(name)
        renewable = provider.oauth and (own.refresh or own.account)
        if _claims_key(own) or (own.has_token and (renewable or not own.ends_within(0))):
            return name
        aliases = () if provider.api_key else provider.key_aliases
        lenders = (alias for alias in aliases if _claims_key(self._login(alias)))
        return next((alias for alias in lenders if not self._has_own_variable(name, alias)), None)

    def _has_own_variable(self, name: str, alias: str) -> bool:
        """One that is set, and that the alias does not read."""
        rows, env = self._providers.rows, self._environment(name)
        shared = rows[alias].env if alias in rows else ()
        return any(env.get(v, "").strip() for v in rows[name].env if v not in shared)

    def _source(self, name: str) -> str:
        """The key as it is written: a literal, a `$VARIABLE` or a `!command`. Blank for one in
        the keychain."""
        if holder := self._holder(name):
            return self._login(holder).key or ""
        provider, env = self._providers.rows[name], self._environment(name)
        if provider.cloud and self._chose_cloud(name):
            env = self._login(name).env
        return provider.api_key or next((v for v in provider.env if env.get(v, "").strip()), "")

    async def _key(self, name: str) -> tuple[str, bool]:
        """With whether it is an OAuth token."""
        if key := self._given.get(name):
            return key, False
        if not (holder := self._holder(name)):
            return await self._resolve(self._source(name), name), False
        if isinstance(login := self._login(holder), Mistyped):
            raise login.error(holder)
        if login.has_token:
            if token := await self._logins.token(name, self._providers.rows[name]):
                return token, True
        elif source := (await self._logins.opened(holder)).key:
            return await self._resolve(source, holder), False
        return await self._key(name)  # another process has changed the login

    def _chose_cloud(self, name: str) -> bool:
        """A login without a key stands for the cloud's credentials."""
        return name in self._logins.entries and self._login(name).type == "api_key"

    def _has_cloud(self, name: str) -> bool:
        """Only then is the library asked, which may ask a metadata server."""
        if not (kind := self._providers.rows[name].cloud):
            return False
        return self._chose_cloud(name) or cloud.CLOUDS[kind].is_set_up(self._environment(name))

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


def _claims_key(login: Login) -> bool:
    """No other key may silently take the place of a mistyped one."""
    return login.has_key or isinstance(login, Mistyped)


def _named_in(source: str) -> set[str]:
    """What could be a variable's name."""
    if source.startswith("!"):
        return set()
    return {
        source,
        *(found[2] or found[3] for found in _REFERENCE.finditer(source) if not found[1]),
    }


def _forms_of(source: str, envs: Iterable[Mapping[str, str]]) -> Iterator[str]:
    """The keys that it stands for, and its own text if that holds more than variables' names."""
    if source.startswith("!"):
        return
    source = source.removeprefix("Bearer ")
    literal = _REFERENCE.sub(lambda found: found[1] or "", source)
    if literal != source and len(literal) >= MIN_SECRET_CHARS:
        yield source
    for env in envs:
        with suppress(KeyError):
            yield _expand(source, env).removeprefix("Bearer ")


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
