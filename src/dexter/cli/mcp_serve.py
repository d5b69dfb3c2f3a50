"""`dexter mcp serve`."""

import asyncio
import os
from functools import cache

from dexter import __version__
from dexter.cli import flags
from dexter.cli.parsing import Parser, positive
from dexter.cli.signals import interruptible
from dexter.frontends.stdio import Stdout, tell
from dexter.swarm.scheduler import CHILD_MODULE
from dexter.system import title
from dexter.system.forks import Forks

_USAGE = "dexter mcp serve [options]"
_ABOUT = """Offer fanout and the status of runs in this folder to another agent, by MCP on stdio.

The options hold for every task, and a caller can only tighten them. All calls share --max-cost
(default $20) and --max-tokens. --max-time holds for each fanout, and --max-turns for each task."""
_EXAMPLES = ("dexter mcp serve --max-cost 5",)


def build_parser() -> Parser:
    parser = Parser("dexter mcp serve", _USAGE, _ABOUT, examples=_EXAMPLES)
    add = parser.add_argument
    add("--concurrency", metavar="N", type=positive, help="tasks at once, of all calls (default 8)")
    parser.set_defaults(schema=None)
    flags.add_agent_flags(parser, one_session=False)
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    parser = build_parser()
    flags.parse(parser, arguments, strict=False)  # help needs no fork server
    forks = Forks(CHILD_MODULE)
    title.hide_before_first_command()
    forks.serve_from_here()
    args = flags.parse_with_extensions(parser, arguments)

    from dexter.frontends.mcp_server.fanouts import Fanouts
    from dexter.frontends.mcp_server.server import serve  # after the fork, since the SDK is large

    options = flags.anchored(flags.options_from(args), os.getcwd())
    warn = cache(lambda message: tell(f"warning: {message}"))
    fanouts = Fanouts(options, args.concurrency, forks, warn)
    if os.isatty(0):
        tell("This is for an MCP client to start, and waits for one on stdin. Ctrl-D ends it.")
    return asyncio.run(interruptible(serve(fanouts, stdout.fd, __version__)))
