"""`dexter keepalive`."""

import argparse
from functools import partial

from dexter.autonomy.keepalive.command import Request, keepalive
from dexter.autonomy.keepalive.report import Report
from dexter.cli import flags, loop_flags
from dexter.cli.commands import subcommands
from dexter.cli.parsing import Parser, command, count, dollars
from dexter.cli.trailing import trailed
from dexter.frontends.loops.keepalive_report import in_words
from dexter.frontends.stdio import Stdout
from dexter.runtime.feature_settings import KeepaliveSettings
from dexter.system import jsontext

MAX_PARALLEL = 32
_USAGE = """dexter keepalive [options]
       dexter keepalive COMMAND [--help]"""
_ABOUT = """Work through ROADMAP.md on the current branch, with one fresh agent for each item.

Dexter ticks an item and commits it only if the agent changed something and the checks pass. The
same command resumes. The sandbox is on, --max-cost holds until the roadmap is done (default $20),
and a rolling cap is waited out."""
_EXAMPLES = ('dexter keepalive --check "make test" --max-cost-per-day 5',)


def build_parser(subcommand: str = "") -> Parser:
    if subcommand:
        from dexter.cli import keepalive_schedule

        return keepalive_schedule.build_parser(subcommand)
    parser = Parser("dexter keepalive", _USAGE, _ABOUT, loop_flags.EXIT_CODES, examples=_EXAMPLES)
    add_flags(parser)
    return parser


def add_flags(parser: Parser) -> None:
    add, switch = parser.add_argument, "store_true"
    add("--try-only", action=switch, help=argparse.SUPPRESS)
    add("--heal-retries", metavar="N", type=count, help="further tries at an item (default 0)")
    add("--parallel", metavar="N", type=count, default=1, help="items at once, each in a worktree")
    add("--notify", metavar="CMD", type=command, help="runs on done, blocked and capped")
    add("--json", action=switch, help="print the report as JSON")
    add = parser.add_argument_group("rolling caps, for the repository").add_argument
    add(
        "--max-workers-per-hour",
        metavar="N",
        type=count,
        help="agents in any hour (default 6)",
    )
    for period in ("hour", "day"):
        add(f"--max-cost-per-{period}", metavar="USD", type=dollars, help=f"spent in any {period}")
        add(f"--max-tokens-per-{period}", metavar="N", type=count, help=f"used in any {period}")
    loop_flags.add_flags(parser, "item")
    flags.add_cluster_flags(parser, "the agents")


@trailed
def main(arguments: list[str], stdout: Stdout) -> int:
    if arguments and arguments[0] in (*subcommands("keepalive"), "scheduled"):
        from dexter.cli import keepalive_schedule

        return keepalive_schedule.main(arguments[0], arguments[1:], stdout)
    args, forks = loop_flags.start(parser := build_parser(), arguments)
    again = partial(loop_flags.again, "keepalive", arguments)

    def shown(report: Report) -> str:
        return jsontext.dumps(report) if args.json else in_words(report, again)

    work = partial(keepalive, _request(parser, args), forks)
    return loop_flags.reported(
        "keepalive", arguments, work, shown, lambda report: report.succeeded, stdout
    )


def _request(parser: Parser, args: argparse.Namespace) -> Request:
    if not 1 <= args.parallel <= MAX_PARALLEL:
        parser.error(f"--parallel takes 1 to {MAX_PARALLEL}")
    given = {name: getattr(args, name) for name in KeepaliveSettings.__struct_fields__}
    for name, value in given.items():
        if name.startswith("max_") and value == 0:
            parser.error(f"--{name.replace('_', '-')} must be above 0")
    return Request(
        options=loop_flags.options_from(args),
        terms=loop_flags.terms_from(args),
        named={name: value for name, value in given.items() if value is not None},
        parallel=args.parallel,
        worktree=args.worktree,
        try_only=args.try_only,
    )
