"""`dexter fanout`."""

import argparse
import asyncio
import os
from functools import cache, partial
from pathlib import Path

from dexter.cli import flags
from dexter.cli.parsing import Parser, file_of, positive
from dexter.cli.signals import interruptible
from dexter.cli.stdin import piped_text
from dexter.frontends.progress import ProgressBar
from dexter.frontends.stdio import Stdout, tell
from dexter.runtime.nesting import agent_above
from dexter.swarm import fanout
from dexter.swarm.batch import Batch
from dexter.swarm.cluster.extra import require_for_runs
from dexter.swarm.fanout import report
from dexter.swarm.fanout.entries import parse_entries
from dexter.swarm.fanout.run import Above, Here
from dexter.swarm.fanout.saved import SavedRun
from dexter.swarm.scheduler import CHILD_MODULE
from dexter.system import title
from dexter.system.documents import MAX_DOCUMENT_BYTES
from dexter.system.errors import DexterError, InputError, LimitReached
from dexter.system.files import read_user_text
from dexter.system.forks import Forks

_USAGE = """dexter fanout [options] [TASKS.json]
       dexter fanout [options] --resume RUN"""
_ABOUT = """Run a list of tasks, each as an agent of its own, and print their answers.

The list comes from the file or from stdin: [{"task": "…"}, …]. A task may also have agent, model,
thinking, cwd, schema, isolation and harness. The options hold for every task that does not say
otherwise. Caps hold for the whole run, but --max-turns for each task."""
_EXAMPLES = (
    "dexter fanout tasks.json --max-cost 5 > report.md",
    """echo '[{"task": "Find the slow query"}]' | dexter fanout --json""",
)


def build_parser() -> Parser:
    parser = Parser("dexter fanout", _USAGE, _ABOUT, flags.EXIT_CODES, examples=_EXAMPLES)
    parser.takes("at most one", "list of tasks", files=True)
    add = parser.add_argument
    add("--json", action="store_true", help="print the report as JSON")
    add("--concurrency", metavar="N", type=positive, help="tasks at once (default 8)")
    add("--resume", metavar="RUN", dest="run", help="run what is not done of this run")
    add("--schema", metavar="FILE", help="each task gives a JSON value that fits this schema")
    add("--skill", action="store_true", help="print the skill through which Claude Code calls this")
    flags.add_agent_flags(parser, one_session=False)
    flags.add_cluster_flags(parser, "the tasks")
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    address, forks = agent_above(), Forks(CHILD_MODULE)
    title.hide_before_first_command()
    if not address:
        forks.serve_from_here()
    parser = build_parser()
    parse = partial(flags.parse, strict=True) if address else flags.parse_with_extensions
    args = parse(parser, arguments)
    if args.skill:
        stdout.print(Path(fanout.__file__).with_name("SKILL.md").read_text("utf-8"))
        return 0
    saved, bar = _saved_run(args), ProgressBar()
    warn = cache(lambda message: bar.tell(f"warning: {message}"))
    sitting: Above | Here
    if cluster := None if address else saved.options._cluster:
        require_for_runs()  # a resume may have no flag
        from dexter.swarm.fanout.away import Away

        sitting = Away(saved, cluster, forks, warn, bar.tell)
    else:
        sitting = Above(saved, address, warn) if address else Here(saved, forks, warn)
    batch: Batch | None = None
    run: str | None = None

    async def work() -> None:
        nonlocal batch, run
        batch = await sitting.prepare()
        run, left = saved.id if saved.on_disk else None, len(batch.rows) - len(saved.done)
        tell(f"Run{f' {run}' if run else ''}: {left:,} task{'s' * (left != 1)} to do.")
        bar.follow(batch)
        if not (address or cluster):
            from dexter.swarm.panes import PANES

            setting = sitting.settings.subagents.tmux
            PANES.show(batch, setting, may_detach=os.isatty(2), tell=bar.tell)
        try:
            await sitting.run(batch)
        finally:
            bar.close()

    try:
        code = asyncio.run(interruptible(work()))
    finally:  # what was paid for is printed, whatever ended the run
        if batch and all(row.result for row in batch.rows):
            write, spend = report.as_json if args.json else report.as_markdown, sitting.spend(batch)
            stdout.print(write(run, batch.rows, spend))
            tell(f"{report.tally(batch.rows)}; {report.spent(spend)}.")
    if not batch:
        return code
    statuses = {row.result.status for row in batch.rows if row.result} - {"done"}
    if statuses and run:
        tell(report.for_the_rest(run, "limit" in statuses))
    if not code:
        stdout.finish()
    ending = LimitReached if "limit" in statuses else DexterError
    return code or (ending.exit_code if statuses else 0)


def _saved_run(args: argparse.Namespace) -> SavedRun:
    options, files = flags.options_from(args), args.given
    if files and args.run is not None:
        raise InputError("Give one list of tasks, or else --resume.")
    if args.run is not None:
        saved, cwd = SavedRun.resumed(args.run), None
    else:
        saved, cwd = SavedRun.new(parse_entries(*_list(files))), os.getcwd()
    saved.amend(flags.anchored(options, cwd), args.concurrency)
    return saved


def _list(files: list[str]) -> tuple[str, str]:
    """Its text, and what to call it."""
    if files and files != ["-"]:
        path = file_of(files[0], 'a list such as [{"task": "…"}]')
        return read_user_text(path, MAX_DOCUMENT_BYTES), files[0]
    if not files and os.isatty(0):
        raise InputError("There are no tasks; name a JSON file, or pipe one in.")
    return piped_text(required=True), "Stdin"
