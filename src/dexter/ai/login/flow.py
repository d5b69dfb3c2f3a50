"""Logging in and out, for any front end that can ask the user."""

import asyncio
import os
import re
from collections.abc import Iterator, Mapping
from typing import Literal, Protocol
from urllib.parse import urlsplit

from msgspec.structs import replace

from dexter.ai import catalog, cloud
from dexter.ai.access import PLACEHOLDER, url_part
from dexter.ai.credentials import Credentials
from dexter.ai.login import device, oauth, pkce, stored
from dexter.ai.providers import Provider, Providers, is_http
from dexter.system import browser
from dexter.system.errors import InputError
from dexter.system.paths import Place
from dexter.system.text import bare_urls, listed

Way = Literal["key", "browser", "device", "cloud"]
WAYS: dict[Way, str] = {
    "key": "Enter a key",
    "browser": "Sign in with a browser",
    "device": "Sign in with a code, on any device",
    "cloud": "Use the cloud's own credentials",
}
_NOT_A_BARE_KEY = re.compile(r"""["'`<]|[A-Z][A-Z0-9_]*=[^=]|\$\{?[A-Z][A-Z0-9_]*\}?$|.*["'`]$""")
"""Quotes, `NAME=key` or `$NAME`. Base64 has `=` only at its end."""


class User(Protocol):
    """An answer of None gives the login up."""

    def tell(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...

    async def choose(self, ways: list[Way]) -> Way | None: ...

    async def key(self, title: str) -> str | None: ...

    async def value(self, title: str) -> str | None:
        """Blank if there is nobody to ask."""

    async def wait(self, title: str) -> str | None:
        """While they are in a browser. It is cancelled when they are through."""


def ways_of(row: Provider) -> list[Way]:
    """Those that can work as the provider is set up."""
    registered = row.oauth.get("clientId") or row.oauth.get("dialect", "standard") != "standard"
    offered = {
        "key": True,
        "browser": registered and row.oauth.get("authorizeUrl"),
        "device": registered and row.oauth.get("deviceUrl"),
        "cloud": row.cloud,
    }
    return [way for way in WAYS if offered[way]]


def provider_named(providers: Providers, typed: str) -> str:
    if name := _spelled_in(providers.rows, typed):
        return name
    import difflib

    near = difflib.get_close_matches(typed.lower(), providers.rows)
    hint = f"choose {' or '.join(near)}" if near else "see `dexter login --list`"
    raise InputError(f"There is no provider of that name; {hint}.")  # not quoted: it may be a key


async def log_in(
    providers: Providers, name: str, user: User, way: Way | None = None, in_file: bool = False
) -> bool:
    """Say whether a login was stored. Until then, the old one stays."""
    row, before = providers.rows[name], stored.read().get(name, stored.Login())
    if Place.AUTH.path.exists():
        stored.rewrite()  # fails now, not after the user's trouble
    for caution in _cautions(providers, name):
        user.warn(caution)
    ways = ways_of(row)
    if not (way := way or (await user.choose(ways) if len(ways) > 1 else "key")):
        return False
    if (env := await _variables(name, row, before.env, user)) is None:
        return False
    login: stored.Login | None
    match way:
        case "cloud":
            login = await _by_cloud(providers, name, env)
        case "browser" | "device":
            login = await _by_oauth(name, row, way, user)
        case "key":
            login = await _by_key(row.name or name, user)
    if login is None:
        return False
    async with stored.changing():
        entry, _ = await stored.save(name, replace(login, env=env), in_file, user.warn)
    user.tell(_summary(name, entry, in_file))
    if lacking := Credentials(providers).missing(name):
        user.warn(f"{name} also needs the variable {lacking}; set it.")
    if not has_chat(providers, name):
        user.tell(f"{name} has no chat models; the key is for making images or classifying.")
    return True


def has_chat(providers: Providers, name: str) -> bool:
    """Without any list, its server is asked for them."""
    row = providers.rows[name]
    return row.local or not (row.catalog or row.media) or bool(providers.listed(name))


async def log_out(providers: Providers, typed: str, user: User) -> None:
    """The provider need not exist any more."""
    if not (name := _spelled_in(logins := stored.read(), typed)):
        known = f"choose from {listed(logins, 20)}" if logins else "none is stored"
        raise InputError(f"There is no login of that name; {known}.")
    await stored.forget(name, user.warn)
    user.tell(f"Removed the login to {name}. To revoke it, go to the provider.")
    credentials = Credentials(providers)
    if name in providers.rows and (origin := credentials.origin(name)):
        user.tell(f"{name} still has {origin}.")


def _cautions(providers: Providers, name: str) -> Iterator[str]:
    """A vendor's key may be about to go to a gateway, also through a provider that borrows it."""
    shipped = catalog.provider_rows()
    for id, row in providers.rows.items():
        if id in shipped and (id == name or (name in row.key_aliases and not row.api_key)):
            models = (*row.models, *row.media, *row.model_overrides.values())
            urls = row.base_url, *row.api_urls.values(), *(one.get("baseUrl") for one in models)
            usual = _hosts(shipped[id].get("baseUrl"), *shipped[id].get("apiUrls", {}).values())
            if others := listed(sorted(_hosts(*urls) - usual)):
                yield f"{id} is set up with another address, so it sends this login to {others}."
    if providers.rows[name].api_key:
        yield f"A login overrides the `apiKey` of {name}, until `dexter logout {name}`."


def _hosts(*urls: object) -> set[str]:
    valid = (url for url in urls if isinstance(url, str) and is_http(url))
    return {urlsplit(url).netloc.rpartition("@")[2] for url in valid}


def _spelled_in(names: Mapping[str, object], typed: str) -> str | None:
    same = (name for name in names if name.lower() == typed.strip().lower())
    return typed if typed in names else next(same, None)


async def _variables(
    name: str, row: Provider, kept: Mapping[str, str], user: User
) -> dict[str, str] | None:
    """Those that complete the address, so that the login works in any shell."""
    wanted = cloud.CLOUDS[row.cloud].remembered if row.cloud else PLACEHOLDER.findall(row.base_url)
    env = dict(kept)
    for variable in dict.fromkeys(wanted):
        value: str | None = os.environ.get(variable, "").strip()
        if not (value or row.cloud or variable in kept):
            value = await user.value(f"{variable}, in {bare_urls(row.base_url)}")
        if value is None:
            return None
        if value.strip() and not row.cloud:
            env[variable] = url_part(name, variable, {variable: value})
        elif value.strip():
            is_path = variable == "GOOGLE_APPLICATION_CREDENTIALS"
            env[variable] = os.path.abspath(os.path.expanduser(value)) if is_path else value
    return env


async def _by_key(title: str, user: User) -> stored.Login | None:
    key = (await user.key(f"Key for {title}") or "").strip()
    if _NOT_A_BARE_KEY.match(key):
        raise InputError("That has quotes or a variable's name; paste the key alone.")
    return stored.with_key(key) if key else None


async def _by_cloud(providers: Providers, name: str, env: dict[str, str]) -> stored.Login:
    """A login without a key, once the cloud's library has found credentials."""
    if not (kind := providers.rows[name].cloud):
        raise InputError(f"{name} takes no cloud's credentials; log in with a key.")
    await cloud.account(kind, env).access(providers.build(name, {"id": "*"}), {})
    return stored.Login()


async def _by_oauth(name: str, row: Provider, way: Way, user: User) -> stored.Login | None:
    if not row.oauth.get("authorizeUrl" if way == "browser" else "deviceUrl"):
        raise InputError(f"{name} has no {way} login; use {' or '.join(ways_of(row))}.")
    client = oauth.client_of(name, row)

    async def visit(page: str) -> str | None:
        opened = "Your browser is opening" if browser.show(page) else "Open"
        user.tell(f"{opened} this page:\n{page}")
        return await user.wait(
            "Waiting for the browser\nIf it is on another machine, paste the address where it ends."
        )

    if way == "browser":
        return await pkce.sign_in(client, visit)
    code = await device.new_code(client)
    user.tell(f"On any device, open this page and enter the code {code.user_code}:\n{code.page}")
    granted = asyncio.ensure_future(device.sign_in(client, code))
    given_up = asyncio.ensure_future(user.wait(f"Waiting for the code {code.user_code}"))
    try:
        await asyncio.wait([granted, given_up], return_when=asyncio.FIRST_COMPLETED)
    finally:
        granted.cancel()
        given_up.cancel()
        await asyncio.gather(granted, given_up, return_exceptions=True)
    return None if granted.cancelled() else granted.result()


def _summary(name: str, entry: stored.Login, in_file: bool) -> str:
    what = f"the {'login to' if entry.has_token else 'key of'} {name}"
    if not (entry.has_key or entry.has_token):
        said = f"{name} now uses its cloud's credentials"
    elif entry.account:
        said = f"Stored {what} in the keychain"
    else:
        said = f"Stored {what} in {Place.AUTH.path}{', since there is no keychain' * (not in_file)}"
    return f"{said}.{f' The login keeps {listed(entry.env)}.' * bool(entry.env)}"
