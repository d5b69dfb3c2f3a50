"""`dexter keepalive`."""

import argparse
import importlib

from dexter.cli import flags, loop_flags
from dexter.cli.parsing import Parser, command, count, dollars
from dexter.frontends.stdio import Stdout

VERBS = ("install", "stop", "status", "pause", "resume", "scheduled")
_USAGE = """dexter keepalive [options]
       dexter keepalive install [--every MINUTES] [options] | stop | status | pause | resume"""
_ABOUT = """Work through ROADMAP.md on the current branch, with one fresh agent for each item.

Dexter ticks an item and commits it only if the agent changed something and the checks pass. The
same command resumes. The sandbox is on, --max-cost holds until the roadmap is done (default $20),
and a rolling cap is waited out."""


def build_parser(parser: Parser | None = None) -> Parser:
    """That of a run, or the given one with a run's flags added."""
    parser = parser or Parser("dexter keepalive", _USAGE, _ABOUT, loop_flags.EXIT_CODES)
    add, switch = parser.add_argument, "store_true"
    add("words", nargs="*", help=argparse.SUPPRESS)
    add("--try-only", action=switch, help=argparse.SUPPRESS)
    add("--heal-retries", metavar="N", type=count, help="further tries at an item (default 0)")
    add("--parallel", metavar="N", type=count, default=1, help="items at once, each in a worktree")
    add("--notify", metavar="CMD", type=command, help="runs on done, blocked and capped")
    add("--json", action=switch, help="print the report as JSON")
    add = parser.add_argument_group("rolling caps, for the repository").add_argument
    add("--max-workers-per-hour", metavar="N", type=count, help="default 6")
    for period in ("hour", "day"):
        add(f"--max-cost-per-{period}", metavar="USD", type=dollars, help=f"in any {period}")
        add(f"--max-tokens-per-{period}", metavar="N", type=count, help=f"in any {period}")
    loop_flags.add_flags(parser, "item")
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    if arguments and arguments[0] in VERBS:
        schedule = importlib.import_module("dexter.cli.keepalive_schedule")
        return int(schedule.main(arguments[0], arguments[1:], stdout))
    parser = build_parser()
    flags.parse(parser, arguments, strict=True)
    stdout.print(parser.format_help())
    return 0
