"""What the commands of all unattended loops have in common."""

import argparse
import asyncio
import os
import shlex
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from dexter.autonomy.terms import Terms
from dexter.autonomy.trail import words
from dexter.autonomy.trail.entries import Loop
from dexter.autonomy.trail.lifetime import stoppable
from dexter.autonomy.trail.voice import TrailedVoice
from dexter.autonomy.trail.writing import current
from dexter.autonomy.voice import Voice
from dexter.cli import flags
from dexter.cli.parsing import Parser, command, count, dollars, duration
from dexter.cli.signals import interruptible
from dexter.frontends.loops.voice import LoopVoice
from dexter.frontends.stdio import Stdout
from dexter.guard.limits import Limits
from dexter.runtime.nesting import require_the_user
from dexter.runtime.options import Options
from dexter.swarm.scheduler import CHILD_MODULE
from dexter.system import title
from dexter.system.errors import DexterError
from dexter.system.forks import Forks

R = TypeVar("R", bound=Struct)
EXIT_CODES = (
    "Exit codes: 0 done, 1 failed, 2 invalid input, 3 paused and resumable, 128+N signal N."
)


def start(parser: Parser, arguments: list[str]) -> tuple[argparse.Namespace, Forks]:
    """Reads the flags, of which extensions may own some, and starts the fork server."""
    flags.parse(parser, arguments, strict=False)  # help needs no fork server
    forks = start_forks()
    return flags.parse_with_extensions(parser, arguments), forks


def start_forks() -> Forks:
    """Before any extension, thread or event loop."""
    require_the_user("run a loop, which would escape its caps")
    title.hide_before_first_command()
    forks = Forks(CHILD_MODULE)
    forks.serve_from_here()
    return forks


def add_flags(parser: Parser, item: str) -> None:
    add = parser.add_argument_group("checks").add_argument
    add("--check", metavar="CMD", type=command, help="must exit 0 for work to count")
    add("--setup", metavar="CMD", type=command, help="installs what the checks need")
    add("--junit", metavar="FILE", help="the check's report, so that only new failures count")
    add("--check-timeout", metavar="DURATION", type=duration, help="for a command (default 30m)")
    add("--protect", metavar="GLOB", action="append", default=[], help="no agent may change these")
    add("--unprotect", metavar="GLOB", action="append", default=[], help="agents may change these")
    add = parser.add_argument_group("the run").add_argument
    add("--worktree", action="store_true", help="work apart, and leave the checkout free")
    add("--max-item-cost", metavar="USD", type=dollars, help=f"the most for one {item}")
    add("--max-item-tokens", metavar="N", type=count, help=f"the most for one {item}")
    parser.set_defaults(schema=None)
    flags.add_agent_flags(parser, one_session=False)


def options_from(args: argparse.Namespace) -> Options:
    return flags.anchored(flags.options_from(args), os.getcwd())


def terms_from(args: argparse.Namespace) -> Terms:
    return Terms(
        check=args.check,
        setup=args.setup,
        junit=args.junit,
        timeout=args.check_timeout,
        protect=tuple(args.protect),
        unprotect=tuple(args.unprotect),
    )


def share_from(args: argparse.Namespace) -> Limits:
    return Limits(max_cost=args.max_item_cost, max_tokens=args.max_item_tokens)


def reported(
    loop: Loop,
    arguments: list[str],
    work: Callable[[Voice, Callable[[R], None]], Coroutine[Any, Any, None]],
    shown: Callable[[R], str],
    succeeded: Callable[[R], bool],
    stdout: Stdout,
) -> int:
    """Run a loop and give the exit code. Its report is printed even if it then raises."""
    reports: list[R] = []
    (trail := current()).open(loop, [loop, *arguments], Path.cwd())

    def show(report: R) -> None:
        reports.append(report)
        trail.reported(report)

    try:
        code = asyncio.run(interruptible(stoppable(work(TrailedVoice(LoopVoice()), show))))
    finally:
        for report in reports:
            stdout.print(shown(report))
    return code or (0 if all(map(succeeded, reports)) else DexterError.exit_code)


def again(loop: str, arguments: list[str], *more: str) -> str:
    """`more` is a switch, or a flag and the value that replaces its old one. No key is shown."""
    shown = words.repeated(arguments, *more, without=more[:1] if len(more) > 1 else ())
    for at, (before, word) in enumerate(zip(["", *shown], shown[:], strict=False)):
        if before == words.KEY_FLAG:
            shown[at] = "KEY"
        elif word.startswith(f"{words.KEY_FLAG}="):
            shown[at] = f"{words.KEY_FLAG}=KEY"
    return shlex.join(["dexter", loop, *shown])
