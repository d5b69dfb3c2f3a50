"""`dexter demo`."""

import asyncio
import shlex
import textwrap
from pathlib import Path

from dexter.autonomy.repository import Repository
from dexter.autonomy.timeline import graph
from dexter.cli.parsing import Parser
from dexter.cli.signals import interruptible
from dexter.demo import playing, project
from dexter.frontends import timeline_text
from dexter.frontends.stdio import Stdout, tell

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


def main(arguments: list[str], stdout: Stdout) -> int:
    parser = Parser("dexter demo", "dexter demo", _ABOUT)
    if parser.parse_args(arguments).help:
        stdout.print(parser.format_help())
        return 0
    return asyncio.run(interruptible(_show(playing.enter_scratch(), stdout)))


async def _show(folder: Path, stdout: Stdout) -> None:
    tell(_OPENING.format(folder=folder, goal=textwrap.indent(project.FIRST_FILES["GOAL.md"], "  ")))
    played = await playing.play(folder, tell)
    timeline = timeline_text.plain(await graph.read(Repository.at(folder)))
    flag = " --no-sandbox" * (not played.confined)
    closing = _CLOSING.format(folder=shlex.quote(str(folder)), flag=flag, scratch=folder.parent)
    tell("")
    stdout.print("\n\n".join([played.report.rstrip(), timeline, closing]))
