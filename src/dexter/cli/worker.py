"""`dexter worker`."""

import argparse
import asyncio
import importlib

from dexter.cli.parsing import Parser, positive
from dexter.cli.signals import interruptible
from dexter.frontends.stdio import Stdout, tell
from dexter.guard.settings import MODES
from dexter.runtime.nesting import require_the_user
from dexter.runtime.options import Options
from dexter.swarm.cluster.extra import require_extra
from dexter.swarm.scheduler import CHILD_MODULE
from dexter.system import title
from dexter.system.errors import InputError
from dexter.system.forks import Forks

_USAGE = "dexter worker --cluster HOST:PORT [options]"
_ABOUT = """Do the tasks that other machines send through a Temporal server, until stopped.

Tasks use this machine's keys, models and settings, and get no more rights than these options and
their sender allow. Ctrl-C or SIGTERM hands them to other workers. The namespace, TLS and API key
are Temporal's own settings: temporal.toml, or TEMPORAL_NAMESPACE, TEMPORAL_API_KEY and the like."""
_EXAMPLES = (
    "temporal server start-dev",
    "dexter worker --cluster localhost:7233 --concurrency 4",
    "dexter fanout --cluster localhost:7233 --via origin tasks.json",
)


def build_parser() -> Parser:
    parser = Parser("dexter worker", _USAGE, _ABOUT, examples=_EXAMPLES)
    add, either = parser.add_argument, argparse.BooleanOptionalAction
    add("--cluster", metavar="HOST:PORT", help="the Temporal server")
    add("--concurrency", metavar="N", type=positive, help="tasks at once (default 8)")
    most = f"the most that a task gets: {', '.join(MODES)}"
    add("--permissions", metavar="MODE", type=str.lower, choices=MODES, help=most)
    add("--sandbox", action=either, help="confine every task to its worktree (on by default)")
    add("--approve", action=either, help="trust each project's .dexter and .mcp.json")
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    args = build_parser().read(arguments)
    if not args.cluster:
        raise InputError("A worker needs --cluster HOST:PORT, the address of a Temporal server.")
    require_the_user("start a worker")
    require_extra()
    title.hide_before_first_command()
    importlib.import_module("dexter.swarm.isolation")  # every task here has a worktree
    forks = Forks(CHILD_MODULE)
    forks.serve_from_here()  # before Temporal's library, which starts threads
    from dexter.swarm.cluster.worker.serving import serve

    flags = Options(permissions=args.permissions, sandbox=args.sandbox, approve=args.approve)
    return asyncio.run(interruptible(serve(args.cluster, args.concurrency, flags, forks, tell)))
