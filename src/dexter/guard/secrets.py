"""The secret values that a session knows of, and keeping them out of text."""

import asyncio
import re
from collections.abc import Callable, Mapping, Sequence

from dexter.ai.credentials import MIN_SECRET_CHARS, Credentials
from dexter.guard import temporal, vault
from dexter.guard.environment import provider_keys
from dexter.guard.masking import Masker, significant_length
from dexter.system import keychain, redaction
from dexter.system.errors import DexterError
from dexter.system.patterns import lazy

PROVIDER_KEY = "provider-key"
"""The label in a marker. No secret can have this name."""
# What people give a server that wants no key. The same words stand in their code and docs.
_PLACEHOLDER = lazy(
    r"(sk[-_])?(lm[-_]?studio|placeholder|anything|whatever|(dummy|fake|test|your)[-_a-z]{0,16}"
    r"|not?[-_]?(key[-_]?)?(needed|required|used)?|x+|\*+)",
    re.IGNORECASE,
)


class Secrets:
    def __init__(self, credentials: Credentials, warn: Callable[[str], None]) -> None:
        self._credentials, self._warn = credentials, warn
        self._entries = vault.entries()
        self.names = tuple(self._entries)
        """As at the session's start, since they are part of the tool list."""
        self._labels = {entry.value: name for name, entry in self._entries.items() if entry.value}
        """It only grows: a value that was replaced may still be valid."""
        for key in temporal.secrets():
            if not _PLACEHOLDER.fullmatch(key):
                self._labels.setdefault(key, temporal.LABEL)
        self._masker: Masker | None = None
        self._keys: set[str] = set()
        self._unread = any(entry.account for entry in self._entries.values())
        self._reading = asyncio.Lock()
        redaction.register(self)

    def masker(self) -> Masker:
        """For all values known by now. A key can arrive at any time, from a command or a login."""
        keys = provider_keys(self._credentials)
        if self._masker is None or not keys <= self._keys:
            self._keys |= keys
            real = (key for key in self._keys if not _PLACEHOLDER.fullmatch(key))
            labels = dict.fromkeys(real, PROVIDER_KEY) | self._labels
            self._masker = Masker(
                {
                    v: label
                    for v, label in labels.items()
                    if significant_length(v) >= MIN_SECRET_CHARS
                }
            )
        return self._masker

    def mask(self, text: str) -> str:
        return self.masker().mask(text)

    def learn(self, value: str, label: str) -> None:
        """Mask it from now on, though it is in no store of ours."""
        if value not in self._labels:
            self._labels[value], self._masker = label, None

    async def load(self) -> None:
        """Learn the keychain's values, once. Await it before masking what comes from outside: an
        earlier session's command may have left a value in a file."""
        async with self._reading:
            if self._unread:
                try:
                    await self._fetch(self._entries)
                except DexterError as error:
                    self._warn(f"{error} Until then, its secrets are not masked.")
                self._unread = False
            try:
                await self._credentials.unlock()
            except DexterError as error:
                self._warn(f"{error} Until then, its keys are not masked.")

    async def variables(self, names: Sequence[str]) -> dict[str, str]:
        """The values as they are now, so that one can be renewed during a session."""
        present = vault.entries()
        values = await self._fetch({name: present[name] for name in names if name in present})
        if missing := [name for name in names if name not in values]:
            raise DexterError(
                f"The secret {missing[0]} has no value; run `dexter secret set {missing[0]}`."
            )
        return values

    async def _fetch(self, entries: Mapping[str, vault.Entry]) -> dict[str, str]:
        accounts = [entry.account for entry in entries.values() if entry.account]
        try:
            held = await keychain.read(accounts)
        except keychain.KeychainError as error:
            raise DexterError(
                f"The keychain cannot be read ({error}); unlock it, or store the secrets again "
                "with `dexter secret set NAME --file`."
            ) from None
        values = {
            name: value
            for name, entry in entries.items()
            if (value := held.get(entry.account) if entry.account else entry.value)
        }
        for name, value in values.items():
            self.learn(value, name)
        return values
