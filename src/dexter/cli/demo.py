"""`dexter demo`."""

import argparse
import asyncio
import os
import shlex
import shutil
import textwrap
from collections.abc import Mapping
from pathlib import Path

from dexter.autonomy.repository import Repository
from dexter.autonomy.timeline import graph
from dexter.cli import web
from dexter.cli.parsing import Parser
from dexter.cli.signals import interruptible
from dexter.demo import project, scratch_folder
from dexter.frontends import timeline_text
from dexter.frontends.stdio import Stdout, tell

_USAGE = "dexter demo [--web [--port N] [--no-open]]"
_ABOUT = """Watch `dexter build` make a small program in a scratch folder.

The model is scripted, so it needs no key and no network. The tools, the checks and git are real."""
_OPENING = """This is `dexter build` with a scripted model: its replies were written beforehand, and
need no key or network. The tools, the checks and git are real.

The goal, in {folder}:

{goal}"""
_CLOSING = """The model was scripted; the files, the checks and the commits are real. Try:

  cd {folder}
  sh words.sh top 3 < GOAL.md
  dexter timeline
  dexter timeline promote{flag}

The timeline goes back to any stage, and `promote` merges the build into main. Delete
{scratch} when you are done.

For a real model, write a GOAL.md in a folder of your own and run `dexter build` there."""
_ON_THE_PAGE = """The model is scripted, and its prices are made up. {opened}
Ctrl+C ends the page and its runs, and deletes {scratch}."""
_EXAMPLES = ("dexter demo", "dexter demo --web")


def build_parser() -> Parser:
    parser = Parser("dexter demo", _USAGE, _ABOUT, examples=_EXAMPLES)
    parser.add_argument("--web", action="store_true", help="watch and steer it on a local page")
    web.add_flags(parser)
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    args = (parser := build_parser()).read(arguments)
    if args.web:
        own = dict(os.environ)
        return asyncio.run(interruptible(_serve(scratch_folder.enter_scratch(), args, stdout, own)))
    if args.port or args.no_open:
        parser.error("--port and --no-open need --web")
    return asyncio.run(interruptible(_show(scratch_folder.enter_scratch(), stdout)))


async def _show(folder: Path, stdout: Stdout) -> None:
    tell(_OPENING.format(folder=folder, goal=textwrap.indent(project.FIRST_FILES["GOAL.md"], "  ")))
    played = await scratch_folder.play(folder, tell)
    timeline = timeline_text.plain(await graph.read(Repository.at(folder)))
    flag = " --no-sandbox" * (not played.confined)
    closing = _CLOSING.format(folder=shlex.quote(str(folder)), flag=flag, scratch=folder.parent)
    tell("")
    stdout.print("\n\n".join([played.report.rstrip(), timeline, closing]))


async def _serve(
    folder: Path, args: argparse.Namespace, stdout: Stdout, own: Mapping[str, str]
) -> None:
    """`own` is the user's environment, which their browser needs and nothing else may have."""
    from dexter.demo.page_server import hosted
    from dexter.frontends.web.server import serve
    from dexter.frontends.web.starting.launch import launch

    def ready(address: str) -> None:
        trail = launch(["build", *demo.choices.flags], folder)
        opened = web.announce(f"{address}#/run?trail={trail}", args, stdout, own)
        tell(_ON_THE_PAGE.format(opened=opened, scratch=folder.parent))

    try:
        async with hosted(folder, tell) as demo:
            await serve(folder, args.port, ready, demo)
    finally:
        shutil.rmtree(folder.parent, ignore_errors=True)
