"""`dexter logout`."""

import asyncio

from dexter.ai.login import flow, stored
from dexter.cli import login
from dexter.cli.parsing import Parser, subparser
from dexter.cli.signals import interruptible
from dexter.frontends.stdio import Stdout
from dexter.runtime.nesting import require_the_user
from dexter.system.errors import InputError
from dexter.system.text import listed

_ABOUT = "What `dexter login` stored for it leaves auth.json and the keychain."


def build_parser() -> Parser:
    parser = subparser("logout", "PROVIDER", "anthropic", more=_ABOUT)
    parser.takes("at most one", "provider")
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    provider = build_parser().read(arguments).word
    require_the_user("log out")
    if not provider:
        names = listed(stored.read(), 20)
        raise InputError(f"Name the provider: {names}." if names else "No login is stored.")
    return asyncio.run(interruptible(_log_out(provider)))


async def _log_out(provider: str) -> None:
    await flow.log_out(login.all_providers(), provider, login.Shell())
