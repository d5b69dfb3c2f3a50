"""`dexter` itself: run prompts and exit, or hand over to the terminal UI."""

import argparse
import asyncio
import os
from contextlib import ExitStack
from pathlib import Path

from dexter import __version__
from dexter.agent.session.entries import SessionInfo
from dexter.cli import commands, flags
from dexter.cli.flags import build_parser as build_parser
from dexter.cli.parsing import Parser
from dexter.cli.signals import interruptible
from dexter.cli.stdin import piped_text
from dexter.frontends.json_mode import JsonMode
from dexter.frontends.print_mode import PrintMode, tell_notices
from dexter.frontends.stdio import Stdout, claim_stdin
from dexter.runtime.assembly import assemble
from dexter.runtime.commands import expanded
from dexter.runtime.extensions import Extensions
from dexter.runtime.loading import Project, load
from dexter.runtime.nesting import Address, agent_above
from dexter.runtime.options import Options
from dexter.runtime.settings import Settings
from dexter.system import title
from dexter.system.errors import DexterError, InputError, LimitReached
from dexter.system.machine import Machine

_ID_CHARS = 13
"""pi's ids start with the time, so fewer would often be ambiguous."""


def main(arguments: list[str], stdout: Stdout) -> int:
    with ExitStack() as closing:
        return _run(arguments, stdout, closing)


def _run(arguments: list[str], stdout: Stdout, closing: ExitStack) -> int:
    parser = build_parser()
    args = flags.parse(parser, arguments, strict=False)
    if args.version:
        stdout.print(__version__)
        return 0
    printing = args.print or args.mode in ("json", "rpc") or "-" in args.words
    in_ui = not printing and os.isatty(0) and os.isatty(stdout.fd)
    if arguments and commands.could_be_one(arguments[0]):
        _check_first_word(parser, arguments[0], in_ui)
    if (address := agent_above()) and not args.help and args.list_models is None:
        return _hand_over(address, flags.parse(parser, arguments, strict=True), stdout)
    if args.mode == "rpc":
        claim_stdin()
    settings, extensions, project = load(flags.loading_options(args))
    args = _with_extension_flags(parser, arguments, extensions, project)
    if args.help:
        stdout.print(parser.format_help())
        return 0
    if not printing and args.words and args.words[0] in commands.subcommands(""):
        late = f"`{args.words[0]}` must come first as a command, or follow -- as a prompt"
        if in_ui:
            parser.error(late)
        # Not refused, or a release that adds a command could break a script.
        extensions.bus.warn(f"{late}; it is taken as a prompt.")
    if args.list_models is not None:
        from dexter.cli.list_models import list_models

        return asyncio.run(list_models(args.list_models, extensions, stdout))
    title.hide_before_first_command()
    options = flags.options_from(args)
    machine = None
    if options.remote:
        from dexter.runtime.remote_side import linked

        # Before the UI takes the terminal, on which ssh may ask for a password or about a key.
        machine = closing.enter_context(linked(options.remote))
        machine.connect(terminal=args.mode != "rpc")
    if args.mode == "rpc":
        from dexter.cli import rpc

        return rpc.run(args, options, settings, extensions, project, machine, stdout)
    if in_ui:
        from dexter.cli import interactive
        from dexter.runtime.session_series import SessionSeries

        return interactive.run(
            lambda: SessionSeries(
                options, settings, extensions, project, name=args.name or "", machine=machine
            ),
            *_words(args),
            args.resume,
            stdout,
        )
    if project.notice:
        extensions.bus.warn(project.notice)
    return _print(parser, args, options, settings, extensions, machine, stdout)


def _check_first_word(parser: Parser, word: str, in_ui: bool) -> None:
    """A script's is always refused, so that a release that adds this command breaks none."""
    missing = f"there is no command `{word}`"
    if meant := commands.meant_by(word):
        parser.error(f"{missing}, so write `dexter {meant}`, or put -- before a prompt")
    if not in_ui:
        parser.error(f"{missing}, and as a prompt it must follow -p")


def _with_extension_flags(
    parser: Parser, arguments: list[str], extensions: Extensions, project: Project
) -> argparse.Namespace:
    flags.add_extension_flags(parser, extensions)
    try:
        return flags.parse(parser, arguments, strict=True)
    except InputError:  # the flag may belong to an extension that did not load
        if project.notice:
            extensions.bus.warn(project.notice)
        extensions.bus.subscribe(tell_notices)
        extensions.bus.release()
        raise


def _print(
    parser: Parser,
    args: argparse.Namespace,
    options: Options,
    settings: Settings,
    extensions: Extensions,
    machine: Machine | None,
    stdout: Stdout,
) -> int:
    """Print mode and JSON mode."""
    prompts, files = _words(args)
    if args.resume:
        raise InputError("--resume needs the terminal UI; use --continue or --session.")
    piped = _piped(prompts, bool(files), "-" in args.words)
    frontend = (
        JsonMode(stdout)
        if args.mode == "json"
        else PrintMode(stdout, extensions.all.renderers, structured=options.schema is not None)
    )

    async def work() -> None:
        opening = assemble(options, settings, extensions, frontend.on_event, machine=machine)
        async with opening as session:
            if args.name:
                session._conversation.log.append(SessionInfo(args.name))
            frontend.start(session)
            # Below piped text, the name of a skill or a template would not be seen as one.
            first, offered = prompts[:1], session._parts.prompts
            if piped:
                first = [piped, *[await expanded(t, offered) for t in first]]
            result = await session.prompt(_joined(*first), files)
            for prompt in prompts[1:]:
                if result.status == "done":
                    result = await session.prompt(prompt)
            frontend.finish(session, result)
            if result.status == "limit" and result.transcript:
                resume = flags.resume_command(parser, args, session.id[:_ID_CHARS])
                higher = "" if result.usage.requests else "raise the cap, and "
                raise LimitReached(f"{result.error}; {higher}go on with `{resume}`")
            if result.status != "done":
                raise (LimitReached if result.status == "limit" else DexterError)(result.error)

    return asyncio.run(interruptible(work()))


def _hand_over(address: Address, args: argparse.Namespace, stdout: Stdout) -> int:
    from dexter.cli import nested

    if args.mode in ("json", "rpc") or args.resume:
        raise InputError("A subagent only prints its answer; for JSON, use `dexter fanout --json`.")
    if args.name:
        raise InputError("A subagent's session takes no name; leave out --name.")
    prompts, files = _words(args)
    prompts[:1] = [_joined(_piped(prompts, bool(files), "-" in args.words), *prompts[:1])]
    return nested.run(address, flags.options_from(args), prompts, files, stdout)


def _words(args: argparse.Namespace) -> tuple[list[str], list[Path]]:
    named = [word for word in args.words if _is_file_reference(word)]
    files = [Path(os.path.expanduser(word[1:])).absolute() for word in named]
    return [word for word in args.words if word not in named and word != "-"] + args.literal, files


def _piped(prompts: list[str], has_files: bool, awaited: bool) -> str:
    piped = piped_text(required=awaited or not (prompts or has_files or os.isatty(0)))
    if not _joined(piped, *prompts[:1]).strip() and not has_files:
        raise InputError('There is no prompt; run `dexter -p "PROMPT"` or pipe one in.')
    return piped


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _is_file_reference(word: str) -> bool:
    """`@decorator fails, why?` is a prompt."""
    spaced = len(word.split()) > 1
    return word.startswith("@") and (not spaced or os.path.exists(os.path.expanduser(word[1:])))
