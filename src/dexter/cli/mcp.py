"""`dexter mcp`."""

import argparse
import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial
from pathlib import Path

from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.cli import login
from dexter.cli.parsing import Parser, read_subcommand, subparser
from dexter.cli.signals import interruptible
from dexter.cli.typing_in import warn
from dexter.extensions.mcp import command, editing, trust
from dexter.extensions.mcp.entry import UnsetVariable, each_checked
from dexter.extensions.mcp.host import Host
from dexter.extensions.mcp.server_set import ServerSet
from dexter.frontends.stdio import Stdout, tell
from dexter.frontends.table import table
from dexter.guard.environment import command_environment
from dexter.guard.secrets import Secrets
from dexter.runtime.mcp_servers import (
    Declared,
    entries_in,
    find_servers,
    project_file,
    projects_servers,
)
from dexter.runtime.nesting import require_the_user
from dexter.runtime.ui import UI
from dexter.system.errors import DexterError, InputError
from dexter.system.jsontext import JsonObject
from dexter.system.paths import PROJECT_MCP, Place, project_root
from dexter.system.text import listed, one_line

_ABOUT = "Give the model the tools of MCP servers, or offer Dexter's own to other agents."
_ADD_USAGE = """NAME [-l] [--env NAME=VALUE]... -- COMMAND [ARGUMENT...]
       dexter mcp add NAME [-l] --url URL [--header 'NAME: VALUE']..."""
_ADD_ABOUT = "In a value, '${NAME}' stands for that variable, which keeps a token out of the file."
_ADD_EXAMPLES = (
    "files -- npx -y @modelcontextprotocol/server-filesystem ~/notes",
    "docs --url https://example.com/mcp --header 'Authorization: Bearer ${TOKEN}'",
)
_ADD_ADVICE = "put `--` before the server's command, or --url before its address"


def build_parser(subcommand: str = "") -> Parser:
    name = f"mcp {subcommand}"
    match subcommand:
        case "":
            examples = [f"dexter mcp add {_ADD_EXAMPLES[0]}", "dexter mcp list"]
            return Parser("dexter mcp", "dexter mcp COMMAND [--help]", _ABOUT, examples=examples)
        case "serve":
            from dexter.cli import mcp_serve

            return mcp_serve.build_parser()
        case "list" | "trust":
            return subparser(name, "")
        case "add":
            parser = subparser(name, _ADD_USAGE, *_ADD_EXAMPLES, more=_ADD_ABOUT)
            parser.takes("any", "name", advice=_ADD_ADVICE)
            many = partial(parser.add_argument, action="append", default=[])
            many("--env", metavar="NAME=VALUE", help="a variable for its command")
            parser.add_argument("--url", metavar="URL", help="of a server that speaks HTTP")
            many("--header", metavar="'NAME: VALUE'", help="a header for its requests")
        case _:
            parser = subparser(name, "NAME [-l]" if subcommand == "remove" else "NAME", "docs")
            parser.takes("one", "name")
    if subcommand in ("add", "remove"):
        parser.add_argument("-l", "--local", action="store_true", help="in the project's .mcp.json")
    return parser


def main(arguments: list[str], stdout: Stdout) -> int:
    if arguments[:1] == ["serve"]:
        from dexter.cli import mcp_serve

        return mcp_serve.main(arguments[1:], stdout)
    subcommand, args = read_subcommand(build_parser, arguments, required=True)
    require_the_user("start or change MCP servers")
    match subcommand:
        case "add":
            _add(_file(args.local), args.word, _entry(build_parser("add"), args))
        case "remove":
            _remove(_file(args.local), args.word)
        case "trust":
            _trust(stdout)
        case "list":
            return asyncio.run(interruptible(_with_servers(UI(), partial(_list, stdout))))
        case _:
            work = partial(_log, subcommand, args.word)
            return asyncio.run(interruptible(_with_servers(_Prompts(), work)))
    return 0


def _file(local: bool) -> Path:
    if not local:
        return Place.MCP.path
    return project_file(Path.cwd()) or project_root(Path.cwd()) / PROJECT_MCP


def _entry(parser: Parser, args: argparse.Namespace) -> JsonObject:
    def pairs(texts: list[str], mark: str, form: str) -> dict[str, str]:
        parts = [text.partition(mark) for text in texts]
        if not all(name.strip() and found for name, found, _ in parts):
            parser.error(f"write {form}")
        return {name.strip(): value.strip() for name, _, value in parts}

    if len(args.words) != 1:
        parser.error(_ADD_ADVICE if args.words else "name the server after `add`")
    if bool(args.url) == bool(args.literal):
        parser.error("give either --url URL or `-- COMMAND`")
    if args.env if args.url else args.header:
        parser.error("--env goes with a command, and --header with --url")
    if args.url:
        headers = pairs(args.header, ":", "--header 'NAME: VALUE'")
        return {"type": "http", "url": args.url} | ({"headers": headers} if headers else {})
    env = pairs(args.env, "=", "--env NAME=VALUE")
    return {"command": args.literal[0], "args": args.literal[1:]} | ({"env": env} if env else {})


def _add(file: Path, name: str, entry: JsonObject) -> None:
    if name in (present := entries_in(file)):
        raise InputError(f"{file} has a server {one_line(name)}; remove it first.")
    others = {other: Declared({}, file) for other in present}
    *_, (_, checked) = each_checked(others | {name: Declared(entry, file)})
    if isinstance(checked, InputError) and not isinstance(checked.__cause__, UnsetVariable):
        raise checked
    editing.edit(file, lambda entries: entries.update({name: entry}))
    tell(f"Added {one_line(name)} to {file}. `dexter mcp list` tries it.")
    if isinstance(checked, InputError):
        warn(str(checked))


def _remove(file: Path, name: str) -> None:
    if name not in (present := entries_in(file)):
        advice = f"choose from {listed(present, 20)}" if present else "it has none"
        local = ", or add -l for the project's" * (file.name != PROJECT_MCP)
        raise InputError(f"{file} has no server {one_line(name)}; {advice}{local}.")
    editing.edit(file, lambda entries: entries.pop(name, None))
    tell(f"Removed {one_line(name)} from {file}.")


def _trust(stdout: Stdout) -> None:
    found, _ = projects_servers(Path.cwd())
    if not (file := found.project_file):
        raise InputError(f"This project has no {PROJECT_MCP}; make one with `dexter mcp add -l`.")
    entries_in(file)
    for name, declared in found.untrusted.items():
        stdout.print(f"{one_line(name)}: {trust.summary(declared)}")
    trust.decide(found, True)
    tell(f"{file} is trusted until it changes.")


async def _with_servers(ui: UI, work: Callable[[ServerSet], Awaitable[None]]) -> None:
    cwd, credentials = Path.cwd(), Credentials(Providers({}))
    await (masks := Secrets(credentials, warn)).load()
    environment = partial(command_environment, credentials, cwd)
    host = Host(cwd, environment, masks, ui, tell, lambda text: warn(masks.mask(text)))
    async with aclosing(ServerSet(find_servers(cwd, None), host)) as server_set:
        await work(server_set)


async def _list(stdout: Stdout, server_set: ServerSet) -> None:
    await command.start_all(server_set)
    found, troubles = server_set.found, command.troubles(server_set)
    files = {name: str(one.file) for name, one in (found.untrusted | found.declared).items()}
    if rows := [[name, state, files[name]] for name, state in command.states(server_set).items()]:
        stdout.print(table([["server", "state", "file"], *rows], left=3))
    elif not troubles:
        tell(command.NONE)
    if found.untrusted:
        warn(trust.untrusted_notice(found))
    for trouble in troubles[:-1]:
        tell(f"dexter: {trouble}")
    if troubles:
        raise DexterError(troubles[-1])


async def _log(action: str, name: str, server_set: ServerSet) -> None:
    server = server_set.named(name)
    await (server.log_in() if action == "login" else server.log_out())
    tell(f"Signed {'in to' if action == 'login' else 'out of'} {server.name}.")


class _Prompts(UI):
    """A login needs no more than the address that the user may paste."""

    async def input(self, title: str, default: str = "", *, secret: bool = False) -> str | None:
        return await login.Shell().wait(title)
