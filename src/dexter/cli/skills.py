"""`dexter skills`."""

import argparse
from pathlib import Path

import msgspec

from dexter.cli.parsing import Parser
from dexter.cli.table import table
from dexter.extensions.skills.index import slug
from dexter.extensions.skills.library import catalog_at
from dexter.extensions.skills.switching import switch
from dexter.extensions.skills.usage import Usage, read_usage
from dexter.frontends.stdio import Stdout, tell
from dexter.runtime.nesting import require_the_user
from dexter.system import jsontext
from dexter.system.errors import InputError
from dexter.system.text import one_line, visible, well_formed

_USAGE = """dexter skills [list] [--json]
       dexter skills enable NAME... [-l]
       dexter skills disable NAME... [-l]"""
_ABOUT = "List the skills that a session here would find, and turn them on and off."
_DESCRIPTION_CHARS = 60


def main(arguments: list[str], stdout: Stdout) -> int:
    parser = Parser("dexter skills", _USAGE, _ABOUT)
    add = parser.add_argument
    add("action", nargs="?", default="list", help=argparse.SUPPRESS)
    add("names", nargs="*", help=argparse.SUPPRESS)
    add("-l", "--local", action="store_true", help="for this project, in .dexter/settings.json")
    add("--json", action="store_true", help="one JSON object on each line, with the path")
    args = parser.parse_intermixed_args(arguments)
    if args.help:
        stdout.print(parser.format_help())
    elif args.action not in ("list", "enable", "disable"):
        parser.error("say list, enable or disable")
    elif args.action == "list":
        if args.names or args.local:
            parser.error("`list` takes only --json")
        _list(stdout, args.json)
    elif not args.names or args.json:
        parser.error(f"`{args.action}` takes the names of skills, and -l")
    else:
        _switch(args.names, args.action == "enable", args.local, stdout)
    return 0


def _list(stdout: Stdout, as_json: bool) -> None:
    catalog, notices = catalog_at(Path.cwd())
    try:
        usage = read_usage()
    except InputError as error:
        usage, notices = {}, [*notices, str(error)]
    for notice in notices:
        tell(f"warning: {notice}")
    rows = [["Name", "State", "Source", "Description", "Uses"]]
    for skill in sorted(catalog.found, key=lambda skill: skill.name):
        uses = usage.get(skill.name, Usage()).uses
        about = one_line(skill.description, _DESCRIPTION_CHARS)
        rows.append([skill.name, skill.state, skill.source, about, str(uses)])
        if as_json:
            fields = msgspec.structs.asdict(skill) | {"file": well_formed(skill.file), "uses": uses}
            stdout.print(jsontext.dumps(fields))
    if not as_json:
        stdout.print(table(rows, left=4))


def _switch(given: list[str], on: bool, local: bool, stdout: Stdout) -> None:
    require_the_user("turn skills on or off")
    known = {skill.name for skill in catalog_at(Path.cwd())[0].found}
    for unknown in (name for name in given if slug(name) not in known):
        raise InputError(f"There is no skill {one_line(unknown)!r}; see `dexter skills list`.")
    names = list(dict.fromkeys(map(slug, given)))
    path = switch(names, on, Path.cwd() if local else None)
    stdout.print(visible(f"Turned {'on' if on else 'off'} in {path}: {', '.join(names)}."))
    usable = catalog_at(Path.cwd())[0].usable
    for name in (name for name in names if (name in usable) != on):
        tell(f"warning: This project's settings overrule that for {name}; add -l to change them.")
