"""The operating system's keychain. Importing this module loads the keyring library.

A session runs it as a program, which prints the values of the accounts that it is given. A keychain
that waits to be unlocked can then be given up on, and the library stays out of the agent's memory.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import keyring
from keyring.errors import NoKeyringError

from dexter.system.errors import DexterError
from dexter.system.text import one_line

SERVICE = "dexter"


class KeychainError(DexterError):
    """The message is only the cause."""


def store(account: str, value: str) -> bool:
    """False if there is no keychain."""
    with _explained():
        try:
            keyring.set_password(SERVICE, account, value)
        except NoKeyringError:
            return False
        # The backend of `keyring --disable` takes a value and keeps nothing.
        return keyring.get_password(SERVICE, account) == value


def delete(account: str) -> None:
    with _explained():
        if keyring.get_password(SERVICE, account) is not None:
            keyring.delete_password(SERVICE, account)


@contextmanager
def _explained() -> Iterator[None]:
    """Backends raise their own libraries' errors."""
    try:
        yield
    except Exception as error:
        cause = "there is none here" if isinstance(error, NoKeyringError) else one_line(str(error))
        raise KeychainError(cause or type(error).__name__) from None


def _answer(accounts: list[str]) -> dict[str, str | None] | str:
    try:
        with _explained():
            return {account: keyring.get_password(SERVICE, account) for account in accounts}
    except KeychainError as error:
        return str(error)


if __name__ == "__main__":
    print(f"\n{json.dumps(_answer(sys.argv[1:]))}")
