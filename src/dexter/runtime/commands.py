"""Slash commands."""

import inspect
from collections.abc import Awaitable, Callable

from msgspec import Struct

from dexter.system import debuglog
from dexter.system.errors import DexterError


class Command(Struct, frozen=True):
    owner: str
    handler: Callable[[str], Awaitable[str | None] | str | None]
    description: str

    async def run(self, arguments: str) -> str:
        try:
            answer = self.handler(arguments)
            return str((await answer if inspect.isawaitable(answer) else answer) or "")
        except DexterError:
            raise
        except (Exception, SystemExit) as error:
            fault = debuglog.record(error)
            raise DexterError(f"A command of the extension {self.owner} failed: {fault}") from error


def split_command(text: str) -> tuple[str, str]:
    """The name and the rest of `/name rest`. The name is empty for other text."""
    name, *rest = text.split(maxsplit=1) or [""]
    return (name[1:], "".join(rest).strip()) if name.startswith("/") else ("", text)
