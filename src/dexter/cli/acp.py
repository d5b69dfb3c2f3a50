"""`dexter acp`: serve an editor on stdin and stdout."""

import argparse
import asyncio
import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from dexter import __version__
from dexter.cli import flags
from dexter.cli.parsing import Parser
from dexter.cli.signals import interruptible
from dexter.frontends.stdio import Stdout, claim_stdin, take_stdin, tell
from dexter.runtime.loading import load
from dexter.system import title
from dexter.system.errors import InputError

_ABOUT = """Serve an editor on stdin and stdout, by the Agent Client Protocol.
The flags hold for each of its sessions, and all of them together stay within the caps."""
_EXAMPLES = ("dexter acp --max-cost 5 --permissions ask",)


def build_parser() -> Parser:
    parser = Parser("dexter acp", "dexter acp [options]", _ABOUT, examples=_EXAMPLES)
    parser.add_argument("--login", action="store_true", help="run `dexter login`, for the editor")
    parser.set_defaults(schema=None)
    flags.add_agent_flags(parser, one_session=False)
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    parser = build_parser()
    at_terminal = os.isatty(0)
    if not flags.parse(parser, arguments, strict=False).login:
        claim_stdin()
    args = _parse(parser, arguments)
    if args.login:
        from dexter.cli import login

        return login.main([], stdout)
    options = flags.options_from(args)
    title.hide_before_first_command()
    if at_terminal:
        tell("This command is for an editor to start; Ctrl+D ends it.")

    from dexter.frontends.acp.agent import Agent
    from dexter.frontends.acp.transport import Link

    async def serve() -> int:
        link = Link(stdout.write)
        take_stdin(link.feed, link.end)
        return await interruptible(Agent(options, __version__, link).serve(), stop=link.end)

    return asyncio.run(serve())


def _parse(parser: Parser, arguments: list[str]) -> argparse.Namespace:
    """A flag must hold in every folder, so no project's extension can add one."""
    with suppress(InputError):
        return flags.parse(parser, arguments, strict=True)
    loading = flags.loading_options(flags.parse(parser, arguments, strict=False))
    with (extensions := load(replace(loading, cwd=Path("/"), approve=False))[1]).closing:
        flags.add_extension_flags(parser, extensions)
    return flags.parse(parser, arguments, strict=True)
