"""`dexter install`, `remove`, `update` and `list`."""

import argparse
import asyncio
from pathlib import Path

from dexter.cli.parsing import Parser, subparser
from dexter.cli.signals import interruptible
from dexter.frontends.stdio import Stdout, tell
from dexter.frontends.table import table
from dexter.runtime.nesting import require_the_user
from dexter.runtime.packages.commands import Commands
from dexter.runtime.packages.description import describe
from dexter.system import jsontext
from dexter.system.text import visible

_SOURCES = """A source is npm:NAME[@VERSION], pypi:NAME[==VERSION], git:HOST/PATH[@REF], a git
URL or a path. With none, it installs those in your settings that you lack. Installing runs no code
of the package, but its extensions run with your rights in later sessions."""
_HELP = {
    "install": ("[SOURCE...] [-l]", "npm:@team/kit", _SOURCES),
    "remove": ("SOURCE... [-l]", "npm:@team/kit", "`dexter uninstall` does the same."),
    "update": ("[SOURCE...] [-l]", "", "With no source, it updates them all."),
    "list": ("[--json]", "", ""),
}
"""The arguments, an example of them, and more about the command."""


def build_parser(action: str) -> Parser:
    usage, example, more = _HELP[action]
    parser = subparser(action, usage, example, more=more)
    add = parser.add_argument
    parser.set_defaults(local=False, allow_build=False)
    if action == "list":
        add("--json", action="store_true", help="one JSON object on each line")
    else:
        parser.takes("at least one" if action == "remove" else "any", "source", files=True)
        add("-l", "--local", action="store_true", help="for this project, in .dexter/settings.json")
    if action in ("install", "update"):
        add("--allow-build", action="store_true", help="let pip build what has no wheel")
    either = argparse.BooleanOptionalAction
    add("--approve", action=either, help="trust the project's .dexter folder, for this command")
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    args = build_parser(action := arguments[0]).read(arguments[1:])
    commands = Commands(Path.cwd(), args.local, args.approve, args.allow_build, stdout.print, tell)
    if action == "list":
        _list(commands, stdout, args.json)
        return 0
    require_the_user("change packages")
    run = {"install": commands.install, "remove": commands.remove, "update": commands.update}
    return asyncio.run(interruptible(run[action](args.given)))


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
