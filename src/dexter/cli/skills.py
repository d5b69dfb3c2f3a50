"""`dexter skills`."""

from pathlib import Path

import msgspec

from dexter.cli.parsing import Parser, read_subcommand, subparser
from dexter.extensions.skills.index import slug
from dexter.extensions.skills.library import catalog_at
from dexter.extensions.skills.switching import switch
from dexter.extensions.skills.usage import Usage, read_usage
from dexter.frontends.stdio import Stdout, tell
from dexter.frontends.table import table
from dexter.runtime.nesting import require_the_user
from dexter.system import jsontext
from dexter.system.errors import InputError
from dexter.system.text import one_line, visible, well_formed

_USAGE = """dexter skills [--json]
       dexter skills COMMAND [--help]"""
_ABOUT = "List the skills that a session here would find, and turn them on and off."
_DESCRIPTION_CHARS = 60


def build_parser(subcommand: str = "") -> Parser:
    if subcommand in ("enable", "disable"):
        parser = subparser(f"skills {subcommand}", "NAME... [-l]", "github-pr")
        parser.takes("at least one", "name")
        where = "for this project, in .dexter/settings.json"
        parser.add_argument("-l", "--local", action="store_true", help=where)
        return parser
    if subcommand:
        parser = subparser("skills list", "[--json]")
    else:
        examples = ["dexter skills", "dexter skills disable github-pr"]
        parser = Parser("dexter skills", _USAGE, _ABOUT, examples=examples)
    parser.add_argument("--json", action="store_true", help="one JSON object on each line")
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    subcommand, args = read_subcommand(build_parser, arguments)
    if subcommand in ("enable", "disable"):
        _switch(args.given, subcommand == "enable", args.local, stdout)
    else:
        _list(stdout, args.json)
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
