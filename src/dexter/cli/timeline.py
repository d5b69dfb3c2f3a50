"""`dexter timeline`."""

import argparse
import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from dexter.ai.model import THINKING_LEVELS
from dexter.autonomy.repository import Repository
from dexter.autonomy.timeline import graph
from dexter.autonomy.trail import writing
from dexter.autonomy.trail.lifetime import stoppable
from dexter.cli.parsing import Parser, command, count, dollars, duration, read_subcommand, subparser
from dexter.cli.signals import interruptible
from dexter.cli.trailing import trailed
from dexter.frontends import timeline_text
from dexter.frontends.stdio import Stdout, drain, tell
from dexter.frontends.tui.choices import Choice
from dexter.frontends.tui.terminal import Terminal
from dexter.system import git, jsontext, title
from dexter.system.errors import DexterError, InputError
from dexter.system.text import listed

T = TypeVar("T")
_USAGE = """dexter timeline [--json]
       dexter timeline COMMAND [--help]"""
_ABOUT = "Show each stage that a loop has committed, with a column for each branch."
_EXIT_CODES = "Exit codes: 0 done, 1 failed, 2 invalid input, 3 a cap or a busy repository."


def build_parser(verb: str = "") -> Parser:
    name, switch = f"timeline {verb}", "store_true"
    match verb:
        case "jump":
            more = "Anything but a tip gets a new branch, on which `dexter build` goes on."
            parser = subparser(name, "TARGET [--save | --discard]", "plan:2", more=more)
            parser.takes("one", "target")
            add = parser.add_argument
            add("--save", action=switch, help="commit uncommitted changes on the current branch")
            add("--discard", action=switch, help="set uncommitted changes aside, under a ref")
        case "remove":
            more = "It first names the stages that only this branch has."
            parser = subparser(name, "BRANCH [--yes]", "dex/keepalive", more=more)
            parser.takes("one", "branch")
            parser.add_argument("-y", "--yes", action=switch, help="ask nothing")
        case "promote":
            more = "Conflicts go to an agent that can only read, and edit those files."
            examples = "", "dex/keepalive --squash"
            parser = subparser(name, "[BRANCH] [options]", *examples, more=more, epilog=_EXIT_CODES)
            parser.takes("at most one", "branch")
            _add_promote_flags(parser)
        case _:
            lines = ["dexter timeline", "dexter timeline jump plan:2"]
            parser = Parser("dexter timeline", _USAGE, _ABOUT, _EXIT_CODES, examples=lines)
            parser.add_argument("--json", action=switch, help="print the graph as JSON")
    return parser


def _add_promote_flags(parser: Parser) -> None:
    add, either = parser.add_argument, argparse.BooleanOptionalAction
    add("--squash", action="store_true", help="make one commit of it")
    add("--into", metavar="BRANCH", help="the main line, if not the one it was started from")
    add("--check", metavar="CMD", type=command, help="in place of the branch's own")
    add("--setup", metavar="CMD", type=command, help="installs what the checks need")
    add("--check-timeout", metavar="DURATION", type=duration, help="for a command")
    add("--sandbox", action=either, help="confine the checks (on by default)")
    add("--approve", action=either, help="trust the project's .dexter folder, for this run")
    add = parser.add_argument_group("the agent that resolves conflicts").add_argument
    add("--model", metavar="[PROVIDER/]ID[:THINKING]", help="the model, or a short name")
    levels = ", ".join(THINKING_LEVELS)
    add("--thinking", metavar="LEVEL", type=str.lower, choices=THINKING_LEVELS, help=levels)
    add("--api-key", metavar="KEY", help="the key for --model")
    add("--max-cost", metavar="USD", type=dollars, help="never spend more (default 2)")
    add("--max-tokens", metavar="N", type=count, help="never use more (default 2m, with no price)")
    add("--max-turns", metavar="N", type=count, help="replies of the model (default 30)")


@trailed
def main(arguments: list[str], stdout: Stdout) -> int:
    verb, args = read_subcommand(build_parser, arguments)
    if verb == "jump" and args.save and args.discard:
        raise InputError("--save and --discard exclude each other; keep one.")
    for other in build_parser().subcommands.keys() - {verb}:  # the picker can lead to any
        args = argparse.Namespace(**vars(build_parser(other).read([], strict=False)) | vars(args))
    work = _Command(Repository.at(Path.cwd()), args, arguments, stdout).run(verb, args.word)
    return asyncio.run(interruptible(stoppable(work, resumable=False)))


class _Command:
    """Each verb is imported when it is used, so that the graph is quick."""

    def __init__(
        self, repository: Repository, args: argparse.Namespace, arguments: list[str], stdout: Stdout
    ) -> None:
        self._arguments = arguments
        self._repository, self._args, self._stdout = repository, args, stdout
        drawn = os.isatty(0) and os.isatty(stdout.fd) and os.environ.get("TERM", "dumb") != "dumb"
        self._terminal = Terminal(0, stdout.fd) if drawn else None

    async def run(self, verb: str, target: str | None) -> None:
        match verb:
            case "jump":
                await self._jump(target or "")
            case "remove":
                await self._remove(target or "")
            case "promote":
                await self._promote(target, self._args.squash)
            case _:
                await self._show()

    async def _show(self) -> None:
        timeline, as_json = await graph.read(self._repository), self._args.json
        if as_json or not (self._terminal and timeline.nodes):
            self._stdout.print((jsontext.dumps if as_json else timeline_text.plain)(timeline))
            return
        from dexter.frontends.timeline_picker import pick

        if not (picked := await pick(self._terminal, timeline)):
            return
        if picked.verb == "promote":
            ways = [
                Choice("merge", "Merge", "keep each stage in the history"),
                Choice("squash", "Squash", "make one commit of it"),
            ]
            way = await self._ask(f"Promote {picked.target}, if its checks pass?", ways)
            await self._promote(picked.target, way == "squash")
        elif picked.verb == "remove":
            await self._remove(picked.target, always_ask=True)
        else:
            await self._jump(picked.target)

    async def _jump(self, target: str) -> None:
        from dexter.autonomy.timeline.jumping import Changes, Dirty, jump

        args = self._args
        changes: Changes | None = "save" if args.save else "discard" if args.discard else None
        try:
            jumped = await jump(self._repository, target, changes, tell)
        except Dirty as dirty:
            if not self._terminal:
                raise
            ways: list[Choice[Changes]] = [
                Choice("save", "Save", "commit them on this branch"),
                Choice("discard", "Discard", "set them aside, where you can get them back"),
            ]
            changes = await self._ask(f"You have uncommitted changes\n{listed(dirty.paths)}", ways)
            jumped = await jump(self._repository, target, changes, tell)
        self._stdout.print(timeline_text.of_jump(jumped))

    async def _remove(self, branch: str, *, always_ask: bool = False) -> None:
        from dexter.autonomy.timeline.removing import loss_of, remove

        loss = await loss_of(self._repository, branch)
        if loss.steps:
            self._stdout.print(timeline_text.of_loss(loss))
        if (loss.steps or always_ask) and not self._args.yes:
            if not self._terminal:
                raise InputError(f"No other branch has that; add --yes to remove {loss.branch}.")
            await self._ask(f"Remove {loss.branch}?", [Choice(True, "Yes")], "No")
        self._stdout.print(timeline_text.of_removal(await remove(self._repository, loss, tell)))

    async def _promote(self, branch: str | None, squash: bool) -> None:
        from dexter.autonomy.terms import Terms
        from dexter.autonomy.timeline.promoting import Request, promote
        from dexter.autonomy.trail.voice import TrailedVoice
        from dexter.frontends.loops.voice import LoopVoice
        from dexter.guard.limits import Limits
        from dexter.runtime.nesting import require_the_user
        from dexter.runtime.options import Options

        require_the_user("promote a branch")
        title.hide_before_first_command()
        args = self._args
        options = Options(
            cwd=os.getcwd(),
            model=args.model,
            thinking=args.thinking,
            api_key=args.api_key,
            limits=Limits(
                max_cost=args.max_cost, max_tokens=args.max_tokens, max_turns=args.max_turns
            ),
            sandbox=args.sandbox,
            approve=args.approve,
        )
        terms = Terms(check=args.check, setup=args.setup, timeout=args.check_timeout)
        request = Request(
            options=options, branch=branch, into=args.into, squash=squash, terms=terms
        )
        words = self._arguments or ["promote", branch or "", *["--squash"] * squash]
        (trail := writing.current()).open("promote", ["timeline", *words], Path.cwd())
        promoted = await promote(self._repository, request, TrailedVoice(LoopVoice()))
        trail.reported(promoted)
        current = git.current_branch(self._repository.checkout)
        self._stdout.print(timeline_text.of_promotion(promoted, current))

    async def _ask(self, question: str, ways: Sequence[Choice[T]], refusal: str = "Cancel") -> T:
        from dexter.frontends.timeline_picker import ask

        assert self._terminal
        drain(None)
        choices: list[Choice[T | None]] = [Choice(w.value, w.label, w.detail) for w in ways]
        choices.append(Choice(None, refusal))
        answer = await ask(self._terminal, question, choices)
        if answer is None:
            raise DexterError("Nothing was changed.")
        return answer
