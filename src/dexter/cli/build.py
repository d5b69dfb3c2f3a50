"""`dexter build`."""

import argparse
from functools import partial

from msgspec.structs import replace

from dexter.autonomy.build.command import Request, build
from dexter.autonomy.build.report import Report
from dexter.cli import loop_flags
from dexter.cli.parsing import Parser, command, count, file_of
from dexter.cli.trailing import trailed
from dexter.frontends.loops.build_report import in_words
from dexter.frontends.stdio import Stdout
from dexter.system import jsontext

_USAGE = "dexter build [options] [GOAL.md]"
_ABOUT = """Build what the goal describes, feature by feature, on a branch of its own.

Each stage is a fresh agent and a commit. A feature is proven when tests that failed before it was
built pass on the final tree. The same command resumes a build that was stopped. The sandbox is on,
caps hold for the whole run (default $20), and --max-turns for each agent."""
_EXAMPLES = ("dexter build", 'dexter build GOAL.md --auto --check "pytest -q" --max-cost 10')


def build_parser() -> Parser:
    parser = Parser("dexter build", _USAGE, _ABOUT, loop_flags.EXIT_CODES, examples=_EXAMPLES)
    parser.takes("at most one", "goal, as a file such as GOAL.md", files=True)
    add, switch = parser.add_argument, "store_true"
    add("--auto", action=switch, help="ask nothing, and record the assumptions")
    add("--step", action=switch, help="pause after each stage")
    add("--max-cycles", metavar="N", type=count, help="pause before one more feature or replan")
    add("--quick-check", metavar="CMD", type=command, help="runs between phases")
    add("--allow-unproven", action=switch, help="exit 0 though a feature has no acceptance tests")
    add("--retry", action=switch, help="try again the features that were set aside")
    add("--new", action=switch, help="start another build, though this goal has one")
    add("--json", action=switch, help="print the report as JSON")
    loop_flags.add_flags(parser, "feature")
    return parser


@trailed
def main(arguments: list[str], stdout: Stdout) -> int:
    args, forks = loop_flags.start(build_parser(), arguments)
    again = partial(loop_flags.again, "build", arguments)

    def shown(report: Report) -> str:
        return jsontext.dumps(report) if args.json else in_words(report, again)

    work = partial(build, _request(args), forks)
    return loop_flags.reported(
        "build",
        arguments,
        work,
        shown,
        lambda report: report.succeeded(args.allow_unproven),
        stdout,
    )


def _request(args: argparse.Namespace) -> Request:
    return Request(
        options=loop_flags.options_from(args),
        goal=None if args.word is None else file_of(args.word, "the goal"),
        terms=replace(loop_flags.terms_from(args), quick_check=args.quick_check),
        share=loop_flags.share_from(args),
        auto=args.auto,
        step=args.step,
        max_cycles=args.max_cycles,
        worktree=args.worktree,
        new=args.new,
        retry=args.retry,
    )
