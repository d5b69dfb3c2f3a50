"""`dexter web`."""

import argparse
import asyncio
import gc
import os
from collections.abc import Mapping
from pathlib import Path

from dexter.cli.parsing import Parser, port
from dexter.cli.signals import interruptible
from dexter.frontends.stdio import Stdout, tell
from dexter.runtime.nesting import require_the_user
from dexter.system import browser

_USAGE = "dexter web [--port N] [--no-open]"
_ABOUT = """See what unattended runs have done, watch and steer them, and take any of it back.

It serves a page on this machine alone, and prints the address. Whoever has that address can run
code as you. Runs that you start there go on after you have closed the page and this command."""
_EXAMPLES = ("dexter web", "dexter web --port 8080 --no-open")


def build_parser() -> Parser:
    parser = Parser("dexter web", _USAGE, _ABOUT, examples=_EXAMPLES)
    add_flags(parser)
    return parser


def add_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("--port", metavar="N", type=port, default=0, help="by default any free one")
    add("--no-open", action="store_true", help="only print the address")


def main(arguments: list[str], stdout: Stdout) -> int:
    args = build_parser().read(arguments)
    require_the_user("open the page, which starts runs and answers their questions")
    return asyncio.run(interruptible(_show(Path.cwd(), args, stdout)))


async def _show(folder: Path, args: argparse.Namespace, stdout: Stdout) -> None:
    from dexter.frontends.web.server import serve

    gc.freeze()  # or the first large answer would wait for a walk through all those modules

    def ready(address: str) -> None:
        tell(f"{announce(address, args, stdout, os.environ)} Ctrl+C ends the page, but no run.")

    await serve(folder, args.port, ready)


def announce(address: str, args: argparse.Namespace, stdout: Stdout, env: Mapping[str, str]) -> str:
    """Prints it, opens it in the browser that `env` names, and gives a sentence on that."""
    stdout.print(address)
    opened = not args.no_open and browser.show(address, env)
    return "It is opening in your browser." if opened else "Open that address in a browser."
