"""The stored logins as one process knows them. The keychain is asked once, and only when needed."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from dexter.ai.failures import ModelError
from dexter.ai.login import stored
from dexter.ai.login.stored import Login
from dexter.ai.providers import Provider
from dexter.system import keychain
from dexter.system.errors import DexterError, InputError

RENEW_SECONDS = 60.0
"""A token is renewed this long before it ends."""
FINISH_SECONDS = 5.0
"""How long an abort waits for a renewal. It is less than a subagent is given to end."""


class Logins:
    def __init__(self, items: Mapping[str, str | None]) -> None:
        self.items = dict(items)
        """The keychain's, by account. None for one that was asked for in vain."""
        self.entries: dict[str, Login] = {}
        self.seen: list[Login] = []
        """It only grows: a key that was replaced may still be valid."""
        self._refused: set[str] = set()
        self._asking = asyncio.Lock()
        self.read()

    def read(self) -> None:
        self._stamp = stored.stamp()
        self.entries = stored.read()
        self._remember(self.entries)

    def notice_changes(self) -> None:
        """Add to `seen` what others have written since. The logins in use stay as they are."""
        if (stamp := stored.stamp()) != self._stamp:
            self._stamp = stamp
            with suppress(DexterError, OSError):
                self._remember(stored.read())

    async def unlock(self, wanted: str | None = None) -> None:
        """Fetch every item not yet asked for, and that account's in any case."""
        async with self._asking:
            accounts = [
                account
                for login in self.entries.values()
                if (account := login.account) and not self.items.get(account)
                if account == wanted or account not in self.items
            ]
            try:
                self.items |= await keychain.read(accounts)
            except keychain.KeychainError as error:
                self.items |= dict.fromkeys(accounts)
                raise DexterError(
                    f"The keychain cannot be read ({error}); unlock it, or log in again with "
                    "`dexter login PROVIDER --file`."
                ) from None
            self._remember(self.entries)

    async def opened(self, provider: str) -> Login:
        """With its secrets. A blank one if the user has logged out meanwhile."""
        login = self.entries.get(provider, Login())
        if login.account and not self.items.get(login.account):
            self.read()  # another process may have replaced the item
            login = self.entries.get(provider, Login())
            await self.unlock(login.account)
        if not login.account:
            return login
        login = stored.filled(login, self.items.get(login.account))
        if not (login.access if login.has_token else login.key):
            raise InputError(
                f"The keychain no longer holds the login to {provider}; run "
                f"`dexter login {provider}`."
            )
        return login

    def refuse(self, provider: str) -> None:
        """The server did not take the token, so it counts as ended."""
        if token := self._known(self.entries.get(provider, Login())).access:
            self._refused.add(token)

    async def token(self, provider: str, row: Provider) -> str | None:
        login = self._known(self.entries[provider])
        if login.access and not self._is_due(login):
            return login.access
        spent = asyncio.Event()
        renewal = asyncio.ensure_future(self._renewed(provider, row, spent))
        try:
            return await asyncio.shield(renewal)
        except asyncio.CancelledError:
            renewal.add_done_callback(lambda done: done.cancelled() or done.exception())
            # A refresh token may serve only once, and the process may end with this abort.
            if spent.is_set():
                await _let_finish(renewal)
            else:
                renewal.cancel()
            raise

    async def _renewed(self, provider: str, row: Provider, spent: asyncio.Event) -> str | None:
        async with stored.changing():
            self.read()  # whoever held the lock before may have done the work
            login = await self.opened(provider)
            if not self._is_due(login):
                return login.access
            if not (login.refresh and row.oauth):
                if login.ends_within(0):
                    raise expired(provider)
                return login.access
            from dexter.ai.login import oauth

            stored.rewrite()
            spent.set()
            try:
                new = await oauth.refreshed(oauth.client_of(provider, row), login)
            except ModelError:
                if login.ends_within(0) or login.access in self._refused:
                    raise
                return login.access
            self.seen.append(new := replace(new, env=login.env))
            self._refused.discard(new.access or "")
            try:
                entry, item = await stored.save(provider, new, not login.account, _ignore)
            except DexterError:  # the keychain has locked itself, and the old token is spent
                entry, item = await stored.save(provider, new, True, _ignore)
            self.entries[provider] = entry
            if entry.account:
                self.items[entry.account] = item
            return new.access

    def _is_due(self, login: Login) -> bool:
        return login.ends_within(RENEW_SECONDS) or login.access in self._refused

    def _known(self, login: Login) -> Login:
        return stored.filled(login, self.items.get(login.account)) if login.account else login

    def _remember(self, entries: Mapping[str, Login]) -> None:
        known = map(self._known, entries.values())
        self.seen += [login for login in known if login not in self.seen]


def expired(provider: str) -> InputError:
    return InputError(f"The login to {provider} has expired; run `dexter login {provider}`.")


async def _let_finish(renewal: asyncio.Future[str | None]) -> None:
    """Through further aborts too. Past the limit, it goes on for as long as the process does."""
    now = asyncio.get_running_loop().time
    deadline = now() + FINISH_SECONDS
    while not renewal.done() and now() < deadline:
        with suppress(asyncio.CancelledError):
            await asyncio.wait([renewal], timeout=deadline - now())


def _ignore(warning: str) -> None:
    """An old item that stays behind holds only a spent token."""
