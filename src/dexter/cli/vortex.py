"""`dexter vortex`."""

import argparse
import os
import re
from functools import partial
from pathlib import Path

from dexter.autonomy.vortex.command import vortex
from dexter.autonomy.vortex.finding import Request
from dexter.autonomy.vortex.noise import LEAST_RUNS
from dexter.autonomy.vortex.report import Report
from dexter.autonomy.vortex.scores import LARGEST, NUMBER
from dexter.cli import loop_flags
from dexter.cli.parsing import Parser, command, count
from dexter.cli.trailing import trailed
from dexter.frontends.loops.vortex_report import in_words
from dexter.frontends.stdio import Stdout
from dexter.system import jsontext
from dexter.system.errors import InputError

_USAGE = "dexter vortex --eval CMD [options] [GOAL]"
_ABOUT = """Improve the result of an eval on the current branch, one fresh agent an iteration.

The goal is a text or a file, by default GOAL.md. Dexter runs the eval itself, commits a change that
gains more than the noise, and reverts any other. The same command resumes a run that was stopped.
The sandbox is on, and caps hold for the whole run (default $20)."""
_EXAMPLES = ('dexter vortex --eval "python eval.py" --target 90% "Classify more tickets right"',)


def build_parser() -> Parser:
    parser = Parser("dexter vortex", _USAGE, _ABOUT, loop_flags.EXIT_CODES, examples=_EXAMPLES)
    parser.takes("any", "goal", files=True)
    add, switch = parser.add_argument, "store_true"
    add(
        "--eval",
        metavar="CMD",
        type=command,
        help="gives an exit code, or ends stdout with a score",
    )
    add("--target", metavar="SCORE", type=_score, help="end once the score is this good")
    add("--minimize", action=switch, default=None, help="a lower score is better")
    add("--iterations", metavar="N", type=count, help="for the whole run (default 10)")
    add("--eval-runs", metavar="N", type=count, help="to measure the noise (default 5)")
    add("--new", action=switch, help="start another run, though one is unfinished")
    add("--json", action=switch, help="print the report as JSON")
    loop_flags.add_flags(parser, "iteration")
    return parser


@trailed
def main(arguments: list[str], stdout: Stdout) -> int:
    args, forks = loop_flags.start(build_parser(), arguments)
    again = partial(loop_flags.again, "vortex", arguments)

    def shown(report: Report) -> str:
        return jsontext.dumps(report) if args.json else in_words(report, again)

    work = partial(vortex, _request(args), forks)
    return loop_flags.reported(
        "vortex", arguments, work, shown, lambda report: report.succeeded, stdout
    )


def _request(args: argparse.Namespace) -> Request:
    if not args.eval:
        raise InputError('There is no eval; name its command, as in --eval "sh eval.sh".')
    if args.iterations == 0:
        raise InputError("--iterations 0 would try nothing; give at least 1.")
    if args.eval_runs is not None and args.eval_runs < LEAST_RUNS:
        raise InputError(f"Noise cannot be seen in one run; give --eval-runs {LEAST_RUNS} or more.")
    request = Request(
        options=loop_flags.options_from(args),
        eval=args.eval,
        goal=_goal(" ".join(args.given).strip()),
        target=args.target,
        minimize=args.minimize,
        iterations=args.iterations,
        runs=args.eval_runs,
        terms=loop_flags.terms_from(args),
        share=loop_flags.share_from(args),
        worktree=args.worktree,
        new=args.new,
    )
    return _scored_by_us(request) if re.match(r"\s*dexter\s+eval(\s|$)", args.eval) else request


def _scored_by_us(request: Request) -> Request:
    """`dexter eval` needs keys and sandboxes of its own, so it runs in this process."""
    from dexter.cli import eval
    from dexter.evals.scoring import scored_by, words_of

    args = eval.build_parser().read(words_of(request.eval)[2:])
    if args.resume or args.list or args.prove or args.json or args.plot or args.api_key:
        raise InputError(
            "An eval must end with a score; give it no flag for output, key or resume."
        )
    return scored_by(eval.request_from(args), request)


def _goal(text: str) -> Path | str | None:
    """A mistyped name of a file must not become the goal."""
    path = os.path.expanduser(text.removeprefix("@"))
    named = os.path.isfile(path) or re.fullmatch(r"@\S+|\S+\.(md|txt)", text, re.IGNORECASE)
    return Path(path) if named else text or None


def _score(text: str) -> float:
    found = re.fullmatch(rf"({NUMBER}) ?%?", text.strip(), re.IGNORECASE)
    if not found or abs(value := float(found[1].replace(",", ""))) > LARGEST:
        raise argparse.ArgumentTypeError(f"{text!r} is not a score such as 0.9, 1e-3 or 87%")
    return value
