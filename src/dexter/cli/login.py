"""`dexter login`."""

import argparse
import asyncio
import os

from dexter.ai.credentials import Credentials
from dexter.ai.login import flow
from dexter.ai.providers import Providers
from dexter.cli.parsing import Parser, either
from dexter.cli.signals import interruptible
from dexter.cli.stdin import piped_text
from dexter.cli.typing_in import typed_line, warn
from dexter.frontends.print_mode import tell_notices
from dexter.frontends.stdio import Stdout, tell
from dexter.frontends.table import table
from dexter.runtime.loading import load
from dexter.runtime.nesting import require_the_user
from dexter.runtime.options import Options
from dexter.system.errors import InputError

_USAGE = """dexter login [PROVIDER] [--with WAY] [--file]
       dexter login --list"""
_ABOUT = """Store a provider's key, or sign in to it. A key is asked for, or read from stdin.
It goes to the system's keychain or, where there is none, to a file that only you can read."""
_EXAMPLES = (
    "dexter login anthropic",
    "pass show zai | dexter login zai",
    "dexter login openrouter --with browser",
)


def build_parser() -> Parser:
    parser = Parser("dexter login", _USAGE, _ABOUT, examples=_EXAMPLES)
    advice = "it takes a provider and flags, and a key only at the prompt or on stdin"
    parser.takes("at most one", "provider", advice=advice)
    add, ways = parser.add_argument, either(flow.WAYS)

    def way(text: str) -> str:
        if text.lower() not in flow.WAYS:  # argparse would quote it, and it may be the key
            parser.error(f"--with takes {ways}")
        return text.lower()

    add("--with", dest="way", metavar="WAY", type=way, choices=flow.WAYS, help=ways)
    add("--file", action="store_true", help="use auth.json, not the keychain")
    add("--list", action="store_true", help="the providers, their ways and where each has its key")
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    args = (parser := build_parser()).read(arguments)
    if args.list:
        if args.word or args.way or args.file:
            parser.error("--list takes nothing else")
        stdout.print(_listing(all_providers()))
        return 0
    require_the_user("log in")
    if not (args.word or os.isatty(0)):
        parser.error("name the provider")
    return asyncio.run(interruptible(_log_in(all_providers(), args)))


def all_providers() -> Providers:
    """With those of extensions."""
    _, extensions, _ = load(Options())
    extensions.bus.subscribe(tell_notices)
    extensions.bus.release()
    return Providers(extensions.all.providers)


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
    if not (typed := args.word):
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
