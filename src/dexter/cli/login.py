"""`dexter login`."""

import argparse
import asyncio
import os
from collections.abc import Coroutine

from dexter.ai.credentials import Credentials
from dexter.ai.login import flow
from dexter.ai.providers import Providers
from dexter.cli.parsing import Parser
from dexter.cli.signals import interruptible
from dexter.cli.stdin import piped_text
from dexter.cli.table import table
from dexter.cli.typing_in import typed_line, warn
from dexter.frontends.print_mode import tell_notices
from dexter.frontends.stdio import Stdout, tell
from dexter.runtime.loading import load
from dexter.runtime.nesting import require_the_user
from dexter.runtime.options import Options
from dexter.system.errors import InputError

_USAGE = """dexter login [PROVIDER] [--with WAY] [--file]
       dexter login --list"""
_ABOUT = """Store a provider's key, or sign in to it. A key is asked for, or read from stdin.
It goes to the system's keychain or, where there is none, to a file that only you can read."""


def main(arguments: list[str], stdout: Stdout) -> int:
    parser = Parser("dexter login", _USAGE, _ABOUT)
    add = parser.add_argument
    add("provider", nargs="?", help=argparse.SUPPRESS)
    add("--with", dest="way", metavar="WAY", type=str.lower, help="key, browser, device or cloud")
    add("--file", action="store_true", help="use auth.json, not the keychain")
    add("--list", action="store_true", help="the providers, their ways and where each has its key")
    args, extra = parser.parse_known_intermixed_args(arguments)
    if args.help:
        stdout.print(parser.format_help())
        return 0
    if extra:  # not quoted, since it may be the key
        parser.error("it takes a provider and flags; give a key at the prompt or on stdin")
    if args.way not in (None, *flow.WAYS):
        parser.error("--with takes key, browser, device or cloud")
    if args.list:
        if args.provider or args.way or args.file:
            parser.error("--list takes nothing else")
        stdout.print(_listing(all_providers()))
        return 0
    require_the_user("log in")
    if not (args.provider or os.isatty(0)):
        parser.error("name the provider")
    return run(_log_in(all_providers(), args))


def all_providers() -> Providers:
    """With those of extensions."""
    _, extensions, _ = load(Options())
    extensions.bus.subscribe(tell_notices)
    extensions.bus.release()
    return Providers(extensions.all.providers)


def run(work: Coroutine[None, None, None]) -> int:
    """A signal must leave the terminal showing what is typed."""
    return asyncio.run(interruptible(work))


class Shell:
    """The user at a command's prompts, or a script that pipes a key in."""

    tell, warn = staticmethod(tell), staticmethod(warn)

    async def choose(self, ways: list[flow.Way]) -> flow.Way | None:
        if not os.isatty(0):
            return "key"
        tell(table([[f"{n}.", way, flow.WAYS[way]] for n, way in enumerate(ways, 1)], left=3))
        while answer := (await self.value("Way")).lower():
            for number, way in enumerate(ways, 1):
                if answer in (str(number), way):
                    return way
        return None

    async def key(self, title: str) -> str:
        if os.isatty(0):
            return await _typed(f"{title} (not shown): ", hidden=True)
        if not (key := piped_text(required=True)):
            raise InputError("No key came on stdin; pipe one in, or run this in a terminal.")
        return key

    async def value(self, title: str) -> str:
        return await _typed(f"{title}: ") if os.isatty(0) else ""

    async def wait(self, title: str) -> str | None:
        tell(title)
        while os.isatty(0):
            if not (line := await typed_line("", "", hidden=False)):  # Ctrl-D
                return None
            if line.strip():
                return line.decode(errors="replace")
        await asyncio.Event().wait()
        return None


async def _typed(prompt: str, hidden: bool = False) -> str:
    line = await typed_line(prompt, "dexter login PROVIDER < FILE", hidden)
    return line.decode(errors="replace").strip()


async def _log_in(providers: Providers, args: argparse.Namespace) -> None:
    if not (typed := args.provider):
        tell(_listing(providers))
        typed = await Shell().value("Provider")
    name = typed and flow.provider_named(providers, typed)
    if not (name and await flow.log_in(providers, name, Shell(), args.way, args.file)):
        raise InputError("The login was given up, and nothing has changed.")
    if flow.has_chat(providers, name):
        tell(f"Use it with `dexter --model {name}`.")


def _listing(providers: Providers) -> str:
    credentials, rows = Credentials(providers), [["provider", "ways", "has"]]
    for name, row in providers.rows.items():
        rows.append([name, ", ".join(flow.ways_of(row)), credentials.origin(name) or "-"])
    return table(rows, left=3)
