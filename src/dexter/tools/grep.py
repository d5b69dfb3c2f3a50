"""The `grep` tool: ripgrep if it is installed, else a stand-in that prints the same."""

import asyncio
import os
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext, ToolError
from dexter.agent.truncation import MAX_RESULT_LINES
from dexter.guard.effects import Reads
from dexter.system import processes
from dexter.tools import tree
from dexter.tools.listing import listing
from dexter.tools.shell import Shell
from dexter.tools.workspace import SNIFF_BYTES, require_file, require_text, resolve

MAX_LINE_CHARS = 500
_HIT = re.compile(r"([^\0]*)\0(\d+)([:-])(.*)", re.DOTALL)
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
        root = resolve(context.cwd, args.path or ".")
        if not root.is_dir():
            size = require_file(root).st_size
            with root.open("rb") as file:
                require_text(root, file.read(SNIFF_BYTES), size)
        # The stand-in must find our modules, which a command's environment does not lead to.
        env = {**shell.environment(), "PYTHONPATH": os.pathsep.join(sys.path)}
        hits = _Hits(args, root, context.cwd, lambda: search.stop())
        ripgrep = shutil.which("rg", path=env.get("PATH"))
        command = shell.confine(processes.program(_command(args, root, ripgrep)))
        search = processes.Process(command, Path("/"), env, hits.feed)
        note = ""
        try:
            async with asyncio.timeout(tree.SEARCH_SECONDS):
                await search.wait()
        except TimeoutError:
            note = f"\n[Stopped after {tree.SEARCH_SECONDS:g} s; search a smaller folder.]"
        finally:
            search.stop()
        await search.end()
        if search.returncode == _BAD_PATTERN and not hits.lines and "regex" in hits.complaints:
            raise ToolError(f"{hits.complaints}To search for plain text, set literal.")
        usual = (0, _BAD_PATTERN, _NO_MATCH) if ripgrep else (0, _BAD_PATTERN)
        if search.returncode not in usual and not (note or hits.more):
            raise ToolError(f"The search ended with status {search.returncode}. {hits.complaints}")
        if hits.complaints:
            note += f"\n[{hits.complaints.partition(chr(10))[0]}]"
        return listing(hits.lines, context.max_bytes, hits.more, "No matches.") + note

    description = "Search the text in files. Gives path:line:text and honours .gitignore."
    return Tool("grep", description, Arguments, run, read_only=True, effects=_effects)


def _effects(args: Arguments, cwd: Path) -> list[Reads]:
    return [Reads(resolve(cwd, args.path or "."), below=True)]


def _command(args: Arguments, root: Path, ripgrep: str | None) -> list[str]:
    if not ripgrep:
        pattern = re.escape(args.pattern) if args.literal else args.pattern
        flags = str(re.IGNORECASE.value if args.ignore_case else 0)
        stand_in = [sys.executable, "-P", "-m", "dexter.tools.grep_stand_in"]
        return [*stand_in, pattern, flags, str(args.context), args.glob, str(root)]
    command = [ripgrep, "--no-config", "--null", "--line-number", "--with-filename", "--sort=path"]
    command += [
        "--hidden",
        "--glob=!.git",
        "--crlf",
        "--no-ignore-messages",
        "--no-context-separator",
    ]
    command += ["--no-require-git"] * (not tree.in_repository(root))
    command += [f"--max-columns={MAX_LINE_CHARS * 4}", "--max-columns-preview"]
    command += [f"--context={args.context}"]
    command += ["--ignore-case"] * args.ignore_case + ["--fixed-strings"] * args.literal
    # `--glob` would override the ignore files. A file type narrows the search without doing so.
    names = [option.rpartition("/")[2] for option in tree.alternatives(args.glob)]
    if not args.glob.startswith("!") and all(re.fullmatch(r"\*?[\w.-]+", name) for name in names):
        command += [*(f"--type-add=wanted:{name}" for name in names), "--type=wanted"]
    return [*command, "-e", args.pattern, "--", str(root)]


class _Hits:
    """Reads the search's output and stops it at the limit."""

    def __init__(self, args: Arguments, root: Path, cwd: Path, stop: Callable[[], None]) -> None:
        self.lines: list[str] = []
        self.complaints = ""
        self.more = False
        self._left, self._stop = args.limit, stop
        self._wanted = tree.glob_matcher(args.glob or "*")
        self._root = os.path.join(root if root.is_dir() else root.parent, "")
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
