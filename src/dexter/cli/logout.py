"""`dexter logout`."""

import argparse

from dexter.ai.login import flow, stored
from dexter.cli import login
from dexter.cli.parsing import Parser
from dexter.frontends.stdio import Stdout
from dexter.runtime.nesting import require_the_user
from dexter.system.errors import InputError
from dexter.system.text import listed

_ABOUT = "Remove what `dexter login` stored for a provider, from auth.json and from the keychain."


def main(arguments: list[str], stdout: Stdout) -> int:
    parser = Parser("dexter logout", "dexter logout PROVIDER", _ABOUT)
    parser.add_argument("provider", nargs="?", help=argparse.SUPPRESS)
    args = parser.parse_args(arguments)
    if args.help:
        stdout.print(parser.format_help())
        return 0
    require_the_user("log out")
    if not args.provider:
        names = listed(stored.read(), 20)
        raise InputError(f"Name the provider: {names}." if names else "No login is stored.")
    return login.run(_log_out(args.provider))


async def _log_out(provider: str) -> None:
    await flow.log_out(login.all_providers(), provider, login.Shell())
