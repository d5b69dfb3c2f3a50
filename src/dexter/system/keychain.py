"""The operating system's keychain, asked through a program of ours.

A keychain that waits to be unlocked can then be given up on, and the keyring library stays out of
the agent's memory.
"""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from dexter.system import jsontext, processes
from dexter.system.errors import DexterError
from dexter.system.text import one_line

SERVICE = "dexter"
KEYCHAIN_SECONDS = 30.0
"""Time for a person to answer the keychain's own dialog."""


class KeychainError(DexterError):
    """The message is only the cause."""


def new_account(name: str) -> str:
    """Several agent folders may share one keychain."""
    return f"{name}.{os.urandom(4).hex()}"


async def read(accounts: Sequence[str]) -> dict[str, str | None]:
    return await _ask("read", accounts) if accounts else {}


async def store(account: str, value: str) -> bool:
    """False if there is no keychain."""
    try:
        held = await _ask("store", [account], value)
    except KeychainError as error:
        raise DexterError(
            f"The keychain did not take the value ({error}); unlock it, or add --file."
        ) from None
    # The backend of `keyring --disable` takes a value and keeps nothing.
    return held.get(account) == value


async def discard(account: str | None, warn: Callable[[str], None]) -> None:
    try:
        if account:
            await _ask("delete", [account])
    except KeychainError as error:
        warn(
            f"The keychain may still hold the old value ({error}); delete its item {account} of "
            f"the service {SERVICE}."
        )


async def _ask(action: str, accounts: Sequence[str], value: str = "") -> dict[str, str | None]:
    argv = [sys.executable, "-P", "-m", f"{__name__}_program", action, SERVICE, *accounts]
    # Any user can see a program's arguments, but not its environment.
    env = {**os.environ, "DEXTER_KEYCHAIN_VALUE": os.fsdecode(value.encode())}
    env["PYTHONPATH"] = os.pathsep.join(sys.path)
    command = processes.program(argv, keep_stderr=False)
    done = await processes.run(command, Path("/"), env, KEYCHAIN_SECONDS)
    if done.code == 0:
        answer = jsontext.loads(done.output.splitlines()[-1])
    else:
        answer = "it did not answer in time" if done.code is None else f"status {done.code}"
    if not isinstance(answer, dict):
        raise KeychainError(one_line(answer))
    return answer
