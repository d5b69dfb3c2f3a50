"""`dexter eval`."""

import argparse
import asyncio
import os
from pathlib import Path

from dexter.ai.model import THINKING_LEVELS
from dexter.cli import flags
from dexter.cli.parsing import Parser, count, dollars, duration, names, positive
from dexter.cli.signals import interruptible
from dexter.evals.contestants import COMPARISONS
from dexter.evals.harnesses import HARNESSES
from dexter.evals.planning import Request
from dexter.evals.plot import as_svg
from dexter.evals.report import Report
from dexter.evals.running import evaluate, prove_tasks
from dexter.evals.suite import read_suites
from dexter.evals.text import in_words
from dexter.frontends.stdio import Stdout, tell
from dexter.frontends.table import table
from dexter.guard.limits import Limits
from dexter.runtime.nesting import require_the_user
from dexter.runtime.options import Options
from dexter.system import jsontext, title
from dexter.system.errors import InputError
from dexter.system.files import replace_file
from dexter.system.text import one_line
from dexter.system.units import plural

MAX_REPEATS = 1000
_USAGE = """dexter eval [options] [CONTESTANT...]
       dexter eval [options] --resume RUN"""
_ABOUT = """Compare harnesses, models or settings on tasks with hidden checks, under one cap.

A contestant is dexter, "dexter build", pi, codex or claude, with any flags of its own and an
optional NAME= before it. The first is the baseline. The default cap is $20."""
_EXAMPLES = (
    "dexter eval dexter pi --tasks tiny,small --max-cost 5",
    'dexter eval "low=dexter --thinking low" "high=dexter --thinking high" --repeats 3',
    "dexter eval --compare fanout",
)
_FIXED = ("given", "compare", "suite", "tasks", "thinking", "list", "prove")
"""What a resume cannot change, beside the model and the sandbox."""


def build_parser() -> Parser:
    parser = Parser("dexter eval", _USAGE, _ABOUT, flags.EXIT_CODES, examples=_EXAMPLES)
    add, switch = parser.add_argument, "store_true"
    parser.takes("any", "contestant", choices=[name for name in HARNESSES if " " not in name])
    ready = ", ".join(COMPARISONS)
    add("--compare", metavar="NAME", type=str.lower, choices=COMPARISONS, help=f"one of {ready}")
    add("--suite", metavar="DIR", action="append", default=[], help="your own tasks")
    add("--tasks", metavar="LIST", type=names, default=[], help="only these names or tags")
    add("--repeats", metavar="N", type=positive, help="trials of each task (default 1)")
    add("--concurrency", metavar="N", type=positive, help="trials at once (default 4; 1 if local)")
    add("--resume", metavar="RUN", help="run the trials that this run lacks, and report")
    add("--list", action=switch, help="list the tasks")
    add("--prove", action=switch, help="only try each check on its start and its solution")
    add("--json", action=switch, help="print the report as JSON")
    add("--plot", metavar="FILE", help="write the plot there too, as SVG")
    either = argparse.BooleanOptionalAction
    add("--sandbox", action=either, help="confine the agents and hide the checks (default)")
    add = parser.add_argument_group("model").add_argument
    add("--model", metavar="[PROVIDER/]ID[:THINKING]", help="for contestants that name none")
    levels = ", ".join(THINKING_LEVELS)
    add("--thinking", metavar="LEVEL", type=str.lower, choices=THINKING_LEVELS, help=levels)
    add("--api-key", metavar="KEY", help="the key for --model")
    add = parser.add_argument_group("caps").add_argument
    add("--max-cost", metavar="USD", type=dollars, help="for the whole run, with its resumes")
    add("--max-tokens", metavar="N", type=count, help="the same, in tokens")
    add("--max-item-cost", metavar="USD", type=dollars, help="for one trial (default $5)")
    add("--max-item-tokens", metavar="N", type=count, help="for one trial")
    add("--max-item-time", metavar="DURATION", type=duration, help="in place of each task's own")
    add("--max-turns", metavar="N", type=positive, help="replies of the model in one trial")
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    args = build_parser().read(arguments)
    request = request_from(args)
    if args.list:
        narrowed = args.tasks or args.compare
        tasks = request.chosen_tasks() if narrowed else read_suites(request.suite_folders())
        rows = [(t.name, ", ".join(t.tags), one_line(t.prompt.lstrip("# "), 48)) for t in tasks]
        stdout.print(table([("Task", "Tags", "Prompt"), *rows], left=3))
        return 0
    require_the_user("run an eval, which would escape its caps")
    title.hide_before_first_command()

    async def prove() -> None:
        proven = plural(len(await prove_tasks(request, tell)), "check")
        stdout.print(f"{proven} failed at the start and passed on the solution.")

    def show(report: Report) -> None:
        stdout.print(jsontext.dumps(report) if args.json else in_words(report))
        if len(report.trials) < report.planned:
            tell(f"To go on: dexter eval --resume {report.run}")
        if args.plot:
            replace_file(Path(args.plot).expanduser(), as_svg(report).encode(), 0o666)

    return asyncio.run(interruptible(prove() if args.prove else evaluate(request, tell, show)))


def request_from(args: argparse.Namespace) -> Request:
    if (args.repeats or 0) > MAX_REPEATS:
        raise InputError(f"--repeats is over {MAX_REPEATS:,}; give fewer.")
    named = any(getattr(args, name) for name in _FIXED) or (args.model and not args.api_key)
    if args.resume is not None and (named or args.sandbox is not None):
        raise InputError("A resume keeps its contestants, tasks and model; leave those flags out.")
    if (args.list or args.prove) and (args.json or args.plot):
        raise InputError("--list and --prove give no report; leave out --json and --plot.")
    if args.api_key and not args.model:
        raise InputError("--api-key needs --model; add it.")
    options = Options(
        cwd=os.getcwd(),
        model=args.model,
        thinking=args.thinking,
        api_key=args.api_key,
        sandbox=args.sandbox,
        limits=Limits(max_cost=args.max_cost, max_tokens=args.max_tokens),
    )
    return Request(
        options=options,
        contestants=args.given,
        compare=args.compare,
        suites=args.suite,
        tasks=args.tasks,
        repeats=args.repeats,
        concurrency=args.concurrency,
        share=Limits(
            max_cost=args.max_item_cost,
            max_tokens=args.max_item_tokens,
            max_turns=args.max_turns,
            max_time=args.max_item_time,
        ),
        resume=args.resume,
    )
