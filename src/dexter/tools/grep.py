"""The `grep` tool: ripgrep if it is installed, else a stand-in that prints the same."""

import asyncio
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext, ToolError
from dexter.agent.truncation import MAX_RESULT_LINES
from dexter.guard.effects import Reads
from dexter.system import processes
from dexter.system.errors import LinkLost
from dexter.system.machine import Machine
from dexter.system.patterns import lazy
from dexter.tools import tree
from dexter.tools.listing import listing
from dexter.tools.shell import Shell
from dexter.tools.workspace import resolve

MAX_LINE_CHARS = 500
_HIT = lazy(r"([^\0]*)\0(\d+)([:-])(.*)", re.DOTALL)
_NO_MATCH = 1
_BAD_PATTERN = 2


class Arguments(Struct, rename="camel"):
    pattern: Annotated[str, Meta(description="A regular expression")]
    path: str = ""
    glob: Annotated[str, Meta(description="Only files that match, such as *.py")] = ""
    ignore_case: bool = False
    literal: bool = False
    context: Annotated[int, Meta(description="Lines around each match", ge=0)] = 0
    limit: Annotated[int, Meta(ge=1)] = 100


def tool(shell: Shell) -> Tool:
    async def run(args: Arguments, context: ToolContext) -> str:
        if "\0" in args.pattern + args.glob:
            raise ToolError("The pattern holds a NUL character.")
        if "\n" in args.pattern:
            raise ToolError("A pattern matches within one line; leave out the line break.")
        machine = shell.machine.holder(context.cwd / args.path)
        env = shell.variables() if machine is shell.machine else shell.environment()
        root, folder, in_repository, ripgrep = await machine.call(
            tree.survey, context.cwd, args.path or ".", env.get("PATH")
        )
        hits = _Hits(args, folder, context.cwd, lambda: search.stop())
        command = (
            _ripgrep(args, root, ripgrep, in_repository)
            if ripgrep
            else _stand_in(args, root, machine)
        )
        search = machine.start(shell.confine(command), Path("/"), env, hits.feed)
        note = ""
        try:
            async with asyncio.timeout(tree.SEARCH_SECONDS):
                await search.wait()
        except TimeoutError:
            note = f"\n[Stopped after {tree.SEARCH_SECONDS:g} s; search a smaller folder.]"
        finally:
            search.stop()
        await search.end()
        if search.lost:
            raise LinkLost(f"{search.lost} Try again, which reconnects.")
        if search.returncode == _BAD_PATTERN and not hits.lines and "regex" in hits.complaints:
            raise ToolError(f"{hits.complaints}To search for plain text, set literal.")
        usual = (0, _BAD_PATTERN, _NO_MATCH) if ripgrep else (0, _BAD_PATTERN)
        if search.returncode not in usual and not (note or hits.more):
            raise ToolError(f"The search ended with status {search.returncode}. {hits.complaints}")
        if hits.complaints:
            note += f"\n[{hits.complaints.partition(chr(10))[0]}]"
        return listing(hits.lines, context.max_bytes, hits.more, "No matches.") + note

    def effects(args: Arguments, cwd: Path) -> list[Reads]:
        return [Reads(resolve(cwd, args.path or ".", machine=shell.machine), below=True)]

    description = "Search the text in files. Gives path:line:text and honours .gitignore."
    return Tool("grep", description, Arguments, run, read_only=True, effects=effects)


def _stand_in(args: Arguments, root: Path, machine: Machine) -> processes.Command:
    pattern = re.escape(args.pattern) if args.literal else args.pattern
    flags = str(re.IGNORECASE.value if args.ignore_case else 0)
    arguments = pattern, flags, str(args.context), args.glob, str(root)
    return machine.python("dexter.tools.grep_stand_in", arguments)


def _ripgrep(args: Arguments, root: Path, ripgrep: str, in_repository: bool) -> processes.Command:
    command = [ripgrep, "--no-config", "--null", "--line-number", "--with-filename", "--sort=path"]
    command += [
        "--hidden",
        "--glob=!.git",
        "--crlf",
        "--no-ignore-messages",
        "--no-context-separator",
    ]
    command += ["--no-require-git"] * (not in_repository)
    command += [f"--max-columns={MAX_LINE_CHARS * 4}", "--max-columns-preview"]
    command += [f"--context={args.context}"]
    command += ["--ignore-case"] * args.ignore_case + ["--fixed-strings"] * args.literal
    # `--glob` would override the ignore files. A file type narrows the search without doing so.
    names = [option.rpartition("/")[2] for option in tree.alternatives(args.glob)]
    if not args.glob.startswith("!") and all(re.fullmatch(r"\*?[\w.-]+", name) for name in names):
        command += [*(f"--type-add=wanted:{name}" for name in names), "--type=wanted"]
    return processes.program([*command, "-e", args.pattern, "--", str(root)])


class _Hits:
    """Reads the search's output and stops it at the limit."""

    def __init__(self, args: Arguments, folder: Path, cwd: Path, stop: Callable[[], None]) -> None:
        self.lines: list[str] = []
        self.complaints = ""
        self.more = False
        self._left, self._stop = args.limit, stop
        self._wanted = tree.glob_matcher(args.glob or "*")
        self._root = os.path.join(folder, "")
        self._cwd = os.path.join(cwd, "")
        self._rest = b""

    def feed(self, data: bytes) -> None:
        *lines, self._rest = (self._rest + data).split(b"\n")
        for line in lines:
            if not self.more:
                self._take(line.decode(errors="replace"))

    def _take(self, line: str) -> None:
        hit = _HIT.fullmatch(line)
        if not hit:
            self.complaints = f"{self.complaints}{line}\n"[: MAX_LINE_CHARS * 2]
            return
        path, number, mark, text = hit.groups()
        if not self._wanted(path.removeprefix(self._root)):
            return
        self._left -= mark == ":"
        if self._left < 0 or len(self.lines) > MAX_RESULT_LINES:
            self.more = True
            self._stop()
            return
        text = text.rstrip("\r")
        shown = text if len(text) <= MAX_LINE_CHARS else f"{text[:MAX_LINE_CHARS]}[…]"
        self.lines.append(f"{path.removeprefix(self._cwd)}{mark}{number}{mark}{shown}")
