"""`dexter install`, `remove`, `update` and `list`."""

import argparse
import asyncio
from pathlib import Path

from dexter.cli.parsing import Parser
from dexter.cli.signals import interruptible
from dexter.cli.table import table
from dexter.frontends.stdio import Stdout, tell
from dexter.runtime.nesting import require_the_user
from dexter.runtime.packages.commands import Commands
from dexter.runtime.packages.description import describe
from dexter.system import jsontext
from dexter.system.text import visible

_USAGE = """dexter install [SOURCE...] [-l]   with no source, those in your settings that you lack
       dexter remove SOURCE... [-l]
       dexter update [SOURCE...]
       dexter list [--json]"""
_ABOUT = """Packages of skills, prompt templates, themes and extensions. A source is
npm:NAME[@VERSION], pypi:NAME[==VERSION], git:HOST/PATH[@REF], a git URL or a path. Installing runs
no code of the package, but its extensions run with your rights in later sessions."""


def main(arguments: list[str], stdout: Stdout) -> int:
    action = arguments[0].replace("uninstall", "remove")
    parser = Parser(f"dexter {action}", _USAGE, _ABOUT)
    add = parser.add_argument
    parser.set_defaults(local=False, allow_build=False)
    if action == "list":
        add("--json", action="store_true", help="one JSON object on each line")
    else:
        add("sources", nargs="*", help=argparse.SUPPRESS)
        add("-l", "--local", action="store_true", help="for this project, in .dexter/settings.json")
    if action in ("install", "update"):
        add("--allow-build", action="store_true", help="let pip build what has no wheel")
    either = argparse.BooleanOptionalAction
    add("--approve", action=either, help="trust the project's .dexter folder, for this command")
    args = parser.parse_intermixed_args(arguments[1:])
    if args.help:
        stdout.print(parser.format_help())
        return 0
    if action == "remove" and not args.sources:
        parser.error("name the package to remove")
    commands = Commands(Path.cwd(), args.local, args.approve, args.allow_build, stdout.print, tell)
    if action == "list":
        _list(commands, stdout, args.json)
        return 0
    require_the_user("change packages")
    run = {"install": commands.install, "remove": commands.remove, "update": commands.update}
    return asyncio.run(interruptible(run[action](args.sources)))


def _list(commands: Commands, stdout: Stdout, as_json: bool) -> None:
    found = [describe(package) for package, _ in commands.packages()]
    if as_json:
        for one in found:
            stdout.print(jsontext.dumps(one))
    elif found:
        rows = [
            [one.source, one.scope, one.short_release, one.problem or one.gives] for one in found
        ]
        stdout.print(visible(table([["Source", "Scope", "Release", "Gives"], *rows], left=4)))
    else:
        tell("There are no packages; add one with `dexter install SOURCE`.")
