"""Which key a provider would use, judged with no command, keychain or server asked."""

import os
from collections.abc import Mapping

from dexter.ai import cloud
from dexter.ai.access import PLACEHOLDER
from dexter.ai.key_text import SECRET_NAME, expand, variables_in
from dexter.ai.login.logins import Logins
from dexter.ai.login.stored import Login, Mistyped
from dexter.ai.providers import Providers

_NO_LOGIN = Login()


class KeyOrigins:
    """The first of these wins: `--api-key`, a login, models.json, the key stored for an alias,
    the provider's variable, and a cloud's own credentials. A variable that the alias does not
    read beats its key."""

    def __init__(self, providers: Providers, logins: Logins, given: Mapping[str, str]) -> None:
        self._providers, self._logins, self._given = providers, logins, dict(given)

    def missing(self, name: str) -> str | None:
        """The variable that a request would lack."""
        provider, env = self._providers.rows[name], self._environment(name)
        source = "" if name in self._given else self._source(name)
        if not (name in self._given or source or self._login_owner(name)) and self._needs_key(name):
            return None if self._has_cloud(name) else (*provider.env, "a login")[0]
        try:
            expand(source, env)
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
        return bool(self._login_owner(name)) or (unasked and self._has_cloud(name))

    def origin(self, name: str) -> str:
        """Where its key comes from, in words. Blank if there is nothing to say."""
        provider = self._providers.rows[name]
        if name in self._given:
            return "a key from --api-key"
        if variables := self.variables_behind(name):
            return f"a key from the variable {variables[0]}"
        if owner := self._login_owner(name):
            if isinstance(login := self._logins.entries[owner], Mistyped):
                return f"nothing usable: the entry of {owner} in auth.json {login.fault}"
            key = "a key" if owner == name else f"{owner}'s key"
            what = "a login" if login.has_token else key
            return f"{what} from {'the keychain' if login.account else 'auth.json'}"
        if provider.api_key:
            return "the provider's `apiKey`"
        if provider.cloud and self._has_cloud(name):
            return f"{cloud.CLOUDS[provider.cloud].name} credentials"
        return ""

    def variables_behind(self, name: str) -> list[str]:
        """Those of the process without which the provider would not have its key."""
        named, own = variables_in(source := self._source(name)), self._login(name).env
        if not (source or self._login_owner(name)) and self._providers.rows[name].cloud == "aws":
            named = set() if "AWS_PROFILE" in own else {"AWS_SECRET_ACCESS_KEY"}
        return sorted(named & os.environ.keys() - own.keys())

    def _needs_key(self, name: str) -> bool:
        provider = self._providers.rows[name]
        own_scheme = any(map(SECRET_NAME.search, provider.headers))
        keyed = provider.env or provider.oauth or provider.cloud
        return bool(keyed) and not provider.local and not own_scheme

    def _login(self, name: str) -> Login:
        return self._logins.entries.get(name) or _NO_LOGIN

    def _environment(self, name: str) -> Mapping[str, str]:
        own = self._login(name).env
        return {**os.environ, **own} if own else os.environ

    def _login_owner(self, name: str) -> str | None:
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
        if owner := self._login_owner(name):
            return self._login(owner).key or ""
        provider, env = self._providers.rows[name], self._environment(name)
        if provider.cloud and self._chose_cloud(name):
            env = self._login(name).env
        return provider.api_key or next((v for v in provider.env if env.get(v, "").strip()), "")

    def _chose_cloud(self, name: str) -> bool:
        """A login without a key stands for the cloud's credentials."""
        return name in self._logins.entries and self._login(name).type == "api_key"

    def _has_cloud(self, name: str) -> bool:
        """Only then is the library asked, which may ask a metadata server."""
        if not (kind := self._providers.rows[name].cloud):
            return False
        return self._chose_cloud(name) or cloud.CLOUDS[kind].is_set_up(self._environment(name))


def _claims_key(login: Login) -> bool:
    """No other key may silently take the place of a mistyped one."""
    return login.has_key or isinstance(login, Mistyped)
