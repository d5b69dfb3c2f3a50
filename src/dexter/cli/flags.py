"""The flags of `dexter` itself, and the options that they stand for."""

import argparse
import os
import shlex
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from dexter.ai.model import THINKING_LEVELS
from dexter.cli.parsing import Parser, count, dollars, duration, names
from dexter.guard.limits import Limits
from dexter.guard.settings import MODES
from dexter.runtime.extensions import Extensions
from dexter.runtime.instructions import read_instructions
from dexter.runtime.loading import load
from dexter.runtime.nesting import agent_above
from dexter.runtime.options import Cluster, Options, with_provider
from dexter.system.documents import read_document
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.text import printable, well_formed

_USAGE = """dexter [options] [@file...] [PROMPT]       work together, in the terminal
       dexter -p [options] [@file...] PROMPT...   do the work, print the answer and exit
       dexter COMMAND [--help]"""
_ABOUT = "A coding agent. Piped input and each @file go with the first prompt."
_EXAMPLES = (
    "dexter",
    'dexter -p "Find out why the tests fail and fix it" --max-cost 2',
    'git diff | dexter -p "Review this change" --permissions read-only',
    'dexter -c -p "Now add a test for it"',
)
EXIT_CODES = "Exit codes: 0 done, 1 failed, 2 invalid input, 3 stopped by a cap, 128+N signal N."
_EXTENSION_FLAG = "extension flag "
_NOT_REPEATED = {"words", "print", "latest", "resume", "session", "fork", "name", "api_key"}
_NOT_REPEATED |= {"model", "provider", "thinking", "system_prompt", "append_system_prompt"}


def build_parser() -> Parser:
    parser = Parser("dexter", _USAGE, _ABOUT, EXIT_CODES, examples=_EXAMPLES, own_help=True)
    parser.takes("any", "prompt")
    switch = "store_true"
    add = parser.add_argument
    add("-v", "--version", action=switch, help="show the version")
    add("-p", "--print", action=switch, help="do the work, print the answer and exit")
    add(
        "--mode", choices=("text", "json", "rpc"), help="json prints each event; rpc takes commands"
    )
    add("--schema", metavar="FILE", help="print a JSON value that fits this JSON schema")
    add_agent_flags(parser, one_session=True)
    add_cluster_flags(parser, "subagents")
    return parser


def add_agent_flags(parser: Parser, *, one_session: bool) -> None:
    """Those that `options_from` reads. A command that runs many agents has no `one_session`."""
    switch = "store_true"
    add = parser.add_argument_group("model").add_argument
    add("--model", metavar="[PROVIDER/]ID[:THINKING]", help="the model, or a short name")
    add("--provider", metavar="NAME", help="the provider of --model")
    levels = ", ".join(THINKING_LEVELS)
    add("--thinking", metavar="LEVEL", type=str.lower, choices=THINKING_LEVELS, help=levels)
    add("--api-key", metavar="KEY", help="the key for --model")
    if one_session:
        add("--list-models", metavar="TEXT", nargs="?", const="", help="list models and prices")

    add = parser.add_argument_group("caps").add_argument
    add("--max-cost", metavar="USD", type=dollars, help="never spend more")
    add("--max-tokens", metavar="N", type=count, help="input and output together, such as 500k")
    add("--max-turns", metavar="N", type=count, help="replies of the model")
    add("--max-time", metavar="DURATION", type=duration, help="such as 90s, 10m or 1h30m")
    add("--max-depth", metavar="N", type=count, help="levels of subagents (default 1)")
    add("--max-agents", metavar="N", type=count, help="subagents in all (default 128)")

    add = parser.add_argument_group("guards").add_argument
    either = argparse.BooleanOptionalAction
    add("--permissions", metavar="MODE", type=str.lower, choices=MODES, help=", ".join(MODES))
    add("--sandbox", action=either, help="confine commands and file tools to the project")
    add("--approve", action=either, help="trust the project's .dexter and .mcp.json, for this run")

    add = parser.add_argument_group("session").add_argument
    if one_session:
        add("--remote", metavar="HOST:PATH", help="run the file and shell tools there, over SSH")
    else:
        add("--remote", type=_only_here, help=argparse.SUPPRESS)
    parser.set_defaults(latest=False, resume=False, session=None, fork=None, cluster=None, via=None)
    if one_session:
        add("-c", "--continue", dest="latest", action=switch, help="resume this directory's latest")
        add("-r", "--resume", action=switch, help="choose one from a list")
        add("--session", metavar="PATH|ID", help="resume this one, in its own directory")
        add("--fork", metavar="PATH|ID", help="go on here, in a copy of this one")
        add("--name", metavar="NAME", type=_session_name, help="name it, for the list of sessions")
    add("--no-session", action=switch, help="save no transcript")
    add("--session-dir", metavar="DIR", help="keep sessions here")
    _add_prompt_flags(parser, one_session)


def _add_prompt_flags(parser: Parser, one_session: bool) -> None:
    switch = "store_true"
    add = parser.add_argument_group("tools and prompt").add_argument
    add("-t", "--tools", metavar="LIST", type=names, help="only these, or +name and -name")
    add("-xt", "--exclude-tools", metavar="LIST", type=names, default=[], help="not these")
    add("-nt", "--no-tools", action=switch, help="no tools but those of --tools")
    add("--system-prompt", metavar="TEXT|FILE", help="replace the system prompt")
    add(
        "--append-system-prompt", metavar="TEXT|FILE", action="append", default=[], help="add to it"
    )
    add("-nc", "--no-context-files", action=switch, help="read no AGENTS.md or CLAUDE.md")
    add("-e", "--extension", metavar="PATH", action="append", default=[], help="load this too")
    add("-ne", "--no-extensions", action=switch, help="load only those of -e")
    add("--no-mcp", action=switch, help="use no MCP server")
    parser.set_defaults(skills=[], prompt_template=[])
    if one_session:
        more = partial(add, metavar="PATH", action="append", type=_existing)
        more("--skill", dest="skills", help="load this file or folder too")
        more("--prompt-template", help="load this file or folder too")
    add("-ns", "--no-skills", action=switch, help="look for no skills")
    add("-np", "--no-prompt-templates", action=switch, help="look for no prompt templates")


def add_cluster_flags(parser: Parser, what: str) -> None:
    add = parser.add_argument_group("cluster").add_argument
    add("--cluster", metavar="HOST:PORT", help=f"run {what} on this Temporal server's workers")
    add("--via", metavar="REMOTE", help="the git remote that carries the code to them")


def parse(parser: Parser, arguments: list[str], strict: bool) -> argparse.Namespace:
    """As `Parser.read`, for a parser with the flags of an agent."""
    joined: list[str] = []
    for argument in arguments:
        # The value of --tools may start with a minus.
        if joined and joined[-1] in ("-t", "--tools") and "--" not in (*joined, argument):
            joined[-1] = f"--tools={argument}"
        else:
            joined.append(argument)
    return parser.read(joined, strict)


def parse_with_extensions(parser: Parser, arguments: list[str]) -> argparse.Namespace:
    """They load only if there is a flag that may be theirs."""
    with suppress(InputError):
        return parse(parser, arguments, strict=True)
    _, extensions, _ = load(loading_options(parse(parser, arguments, strict=False)))
    add_extension_flags(parser, extensions)
    return parse(parser, arguments, strict=True)


def add_extension_flags(parser: Parser, extensions: Extensions) -> None:
    group = parser.add_argument_group("extensions")
    for name, flag in extensions.all.flags.items():
        try:
            option, dest = f"--{name}", _EXTENSION_FLAG + name
            help = printable(flag.description).replace("%", "%%")
            if isinstance(flag.default, bool):
                group.add_argument(option, dest=dest, action="store_const", const=True, help=help)
            else:
                group.add_argument(option, dest=dest, metavar="VALUE", help=help)
        except argparse.ArgumentError:
            owner = extensions.owners["flags", name]
            extensions.bus.warn(f"The extension {owner} cannot have --{name}, which is Dexter's.")


def loading_options(args: argparse.Namespace) -> Options:
    """Those that decide which extensions load, and so which other flags exist."""
    return Options(
        remote=args.remote,
        extensions=args.extension,
        discover_extensions=not args.no_extensions,
        mcp=not args.no_mcp,
        sandbox=args.sandbox,
        approve=args.approve,
        session=args.session,
        session_dir=args.session_dir,
    )


def options_from(args: argparse.Namespace) -> Options:
    model = args.model
    if args.resume and (args.latest or args.session or args.fork):
        raise InputError("--resume excludes --continue, --session and --fork; keep one.")
    if args.provider and not model:
        raise InputError("--provider needs --model; add it.")
    return replace(
        loading_options(args),
        model=model and with_provider(args.provider, model),
        thinking=args.thinking,
        api_key=args.api_key,
        tools=[] if args.no_tools and args.tools is None else args.tools,
        exclude_tools=args.exclude_tools,
        system_prompt=args.system_prompt and _text_or_file(args.system_prompt),
        append_system_prompt=[_text_or_file(text) for text in args.append_system_prompt],
        context_files=not args.no_context_files,
        skills=args.skills,
        discover_skills=not args.no_skills,
        prompt_templates=args.prompt_template,
        discover_prompt_templates=not args.no_prompt_templates,
        flags={
            name.removeprefix(_EXTENSION_FLAG): value
            for name, value in vars(args).items()
            if name.startswith(_EXTENSION_FLAG) and value is not None
        },
        limits=Limits(
            max_cost=args.max_cost,
            max_tokens=args.max_tokens,
            max_turns=args.max_turns,
            max_time=args.max_time,
            max_depth=args.max_depth,
            max_agents=args.max_agents,
        ),
        schema=None if args.schema is None else _schema(Path(args.schema)),
        continue_latest=args.latest,
        fork=args.fork,
        save=not args.no_session,
        permissions=args.permissions,
        _cluster=_cluster(args),
    )


def anchored(options: Options, cwd: str | None) -> Options:
    """With absolute paths, since agents may work in other folders, and so may a resume."""
    sources = map(str, options.extensions)
    extensions = [e if e.startswith("builtin:") else _absolute(e) for e in sources]
    folder = options.session_dir and _absolute(str(options.session_dir))
    return replace(options, cwd=cwd, extensions=extensions, session_dir=folder)


def resume_command(parser: Parser, args: argparse.Namespace, session: str) -> str:
    """It repeats the caps and the choice of tools, which a session does not store."""
    words = ["dexter", "--session", session]
    for action in parser._actions:
        value = getattr(args, action.dest)
        if action.dest not in _NOT_REPEATED and value != action.default:
            either = isinstance(action, argparse.BooleanOptionalAction)
            flag = action.option_strings[0 if either and value else -1]
            values = value if isinstance(action, argparse._AppendAction) else [value]
            texts = (",".join(v) if isinstance(v, list) else str(v) for v in values)
            words += [flag] if isinstance(value, bool) else [f"{flag}={text}" for text in texts]
    return shlex.join([*words, "-p", "continue"])


def _cluster(args: argparse.Namespace) -> Cluster | None:
    if args.cluster is None and args.via is None:
        return None
    if not args.via:
        raise InputError("--cluster needs --via REMOTE, the git remote that carries the code.")
    if not args.cluster:
        raise InputError("--via needs --cluster HOST:PORT, the address of a Temporal server.")
    if agent_above():
        raise InputError(
            "In an agent's command, tasks run where that agent's subagents do; leave out --cluster."
        )
    from dexter.swarm.cluster.extra import require_for_runs

    require_for_runs()
    return Cluster(args.cluster, args.via)


def _only_here(text: str) -> str:
    raise argparse.ArgumentTypeError("this command needs a project on this machine; run it there")


def _session_name(text: str) -> str:
    if not (name := " ".join(well_formed(text).split())):
        raise argparse.ArgumentTypeError("the name is empty")
    return name


def _existing(given: str) -> str:
    if not os.path.exists(os.path.expanduser(given)):
        raise argparse.ArgumentTypeError(f"{given} does not exist")
    return _absolute(given)


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _text_or_file(given: str) -> str:
    path = os.path.expanduser(given)
    return read_instructions(Path(path)) if os.path.isfile(path) else given


def _schema(path: Path) -> JsonObject:
    if not (schema := read_document(path, JsonObject)):
        raise InputError(f"{path} is missing or empty; --schema needs a JSON schema file.")
    return schema
