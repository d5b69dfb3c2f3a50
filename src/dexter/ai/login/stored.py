"""The logins in auth.json. Each holds its secret, or names the keychain item that does."""

import os
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from dexter.system import keychain
from dexter.system.documents import read_document, update_document
from dexter.system.errors import DexterError, InputError
from dexter.system.files import PRIVATE_FILE
from dexter.system.jsontext import JsonObject
from dexter.system.locks import wait_for_lock
from dexter.system.paths import Place

LOCK_SECONDS = 120.0
"""Longer than a holder takes to read the keychain, renew a token and store it."""
_SECRET_FIELDS = ("key", "access", "refresh")
Warn = Callable[[str], None]


class Login(Struct, frozen=True, omit_defaults=True):
    type: str = "api_key"
    """Or `oauth`."""
    key: str | None = None
    """A literal, a `$VARIABLE` or a `!command`."""
    access: str | None = None
    refresh: str | None = None
    expires: float | None = None
    """Of `access`, in milliseconds since the epoch."""
    account: str | None = None
    """The keychain item that holds `key`, or `access` and `refresh`, as a JSON object. An item is
    never rewritten, so a copy of it cannot go stale."""
    env: dict[str, str] = {}
    """Variables that beat the process's, for this provider alone."""

    @property
    def has_key(self) -> bool:
        return self.type == "api_key" and bool(self.key or self.account)

    @property
    def has_token(self) -> bool:
        return self.type == "oauth" and bool(self.access or self.account)

    def ends_within(self, seconds: float) -> bool:
        return self.expires is not None and self.expires / 1000 <= time.time() + seconds


class Mistyped(Login, frozen=True):
    """It stops only the requests that would use it, so that a login or a logout can repair it."""

    fault: str = ""
    texts: tuple[str, ...] = ()
    """Any of them may be the key."""

    def error(self, provider: str) -> InputError:
        return InputError(
            f"The entry of {provider} in {Place.AUTH.path} {self.fault}; correct it, or run "
            f"`dexter login {provider}` or `dexter logout {provider}`."
        )


def with_key(key: str) -> Login:
    """For a key that a person or a server gave, which is taken literally."""
    if not key or not (key.isascii() and key.isprintable()) or " " in key:
        raise InputError("A key has no spaces or special characters; paste the key alone.")
    return Login(key=re.sub(r"\$|^!", r"$\g<0>", key))


def read() -> dict[str, Login]:
    """The keychain is not touched."""
    return {name: _login(one) for name, one in read_document(Place.AUTH.path, JsonObject).items()}


def _login(entry: object) -> Login:
    fields = entry if isinstance(entry, dict) else {"key": entry}
    try:
        login = msgspec.convert(entry, Login, strict=False)
        if not (fault := _fault(login, fields.keys() - Login.__struct_fields__)):
            return login
    except msgspec.ValidationError as error:
        login = Login()
        fault = f"has a wrong value ({error})" if fields is entry else "is not an object"
    texts = tuple(text for n, text in fields.items() if isinstance(text, str) and n != "type")
    return Mistyped("", account=login.account, env=login.env, fault=fault, texts=texts)


def _fault(login: Login, unknown: set[str]) -> str:
    """No value is quoted. An entry may hold `env` alone, or nothing for a cloud's credentials."""
    if login.type == "oauth":
        return "has no `access`" if login.access is None and not login.account else ""
    if login.type != "api_key":
        return 'has a `type` other than "api_key" or "oauth"'
    misplaced = unknown or login.access or login.refresh
    return "has no `key`" if misplaced and login.key is None and not login.account else ""


def stamp() -> tuple[int, ...]:
    """It changes when the file does."""
    with suppress(OSError):
        facts = Place.AUTH.path.stat()
        return facts.st_ino, facts.st_mtime_ns, facts.st_size
    return ()


def filled(login: Login, item: str | None) -> Login:
    """With the secrets of its keychain item, if that can be read."""
    with suppress(msgspec.DecodeError):
        held = msgspec.json.decode(item or "", type=Login)
        return replace(login, key=held.key, access=held.access, refresh=held.refresh)
    return login


@asynccontextmanager
async def changing() -> AsyncIterator[None]:
    """Hold this, among all processes, from reading a login to saving what replaces it."""
    if (lock := await wait_for_lock(Place.LOCKS.path / "login", LOCK_SECONDS)) is None:
        raise DexterError("Another Dexter is changing a login and does not finish; end it.")
    try:
        yield
    finally:
        os.close(lock)


async def save(provider: str, login: Login, in_file: bool, warn: Warn) -> tuple[Login, str]:
    """Returns the entry, and its keychain item. The old item goes once the new one is recorded."""
    before, login = read().get(provider, Login()), replace(login, account=None)
    secrets = {name: value for name in _SECRET_FIELDS if (value := getattr(login, name))}
    account, item = keychain.new_account(f"login.{provider}"), msgspec.json.encode(secrets).decode()
    if secrets and not in_file and await keychain.store(account, item):
        login = replace(login, key=None, access=None, refresh=None, account=account)

    def change(document: JsonObject) -> None:
        old = document.get(provider, {}) if secrets and before.type == login.type else {}
        unknown = {name: old[name] for name in old if name not in Login.__struct_fields__}
        own = {name: value for name, value in asdict(login).items() if value not in (None, {})}
        document[provider] = own | unknown

    try:
        rewrite(change)
    except BaseException:
        await keychain.discard(login.account, warn)
        raise
    await keychain.discard(before.account, warn)
    return login, item


async def forget(provider: str, warn: Warn) -> None:
    async with changing():
        before = read().get(provider, Login())
        rewrite(lambda document: document.pop(provider, None))
        await keychain.discard(before.account, warn)


def rewrite(change: Callable[[JsonObject], None] = lambda document: None) -> None:
    """Without a change, it only proves that the file can be rewritten."""
    with suppress(FileNotFoundError):
        Place.AUTH.path.chmod(PRIVATE_FILE)  # a rewrite keeps the mode that it finds
    update_document(Place.AUTH.path, change)
