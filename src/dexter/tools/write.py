"""The `write` tool."""

from pathlib import Path

from msgspec import Struct

from dexter.agent.tool import Tool, ToolContext, ToolError, ToolOutput
from dexter.guard.effects import Writes
from dexter.system.machine import Machine
from dexter.tools import disk
from dexter.tools.disk import BOM, digest, shown
from dexter.tools.replacement import require_no_lost_bytes
from dexter.tools.seen import SeenFiles, Sight
from dexter.tools.workspace import resolve


class Arguments(Struct):
    path: str
    content: str


def tool(seen: SeenFiles, machine: Machine) -> Tool:
    async def run(args: Arguments, context: ToolContext) -> ToolOutput:
        if args.path.endswith("/"):
            raise ToolError(f"{args.path} names a folder; add the file's name.")
        path, real = await machine.call(disk.locate, context.cwd, args.path, True)
        known = seen.by(context)
        async with machine.locked(real):
            before = await machine.call(disk.load, path, True)
            data, loaded = _in_style_of(before, args.content).encode(), digest(before)
            if before and data != before and (why := known.objection(real, loaded)):
                raise ToolError(f"Not written: {path} {why}")
            await machine.change(disk.save, path, data, machine.host and loaded)
        text = f"Wrote {len(data)} bytes to {shown(context.cwd, path)}."
        return ToolOutput(text, details=known.note(real, Sight(digest(data))))

    def effects(args: Arguments, cwd: Path) -> list[Writes]:
        return [Writes(resolve(cwd, args.path, may_be_new=True, machine=machine))]

    description = "Create a file, or replace one that you read whole. Makes missing folders."
    return Tool("write", description, Arguments, run, listed=True, effects=effects)


def _in_style_of(before: bytes, content: str) -> str:
    """`read` hides a BOM and CRLF endings, so `write` puts them back."""
    require_no_lost_bytes(before.decode(errors="surrogateescape"), content)
    if before.count(b"\r\n") * 2 > before.count(b"\n"):
        content = content.replace("\r\n", "\n").replace("\n", "\r\n")
    return BOM + content.removeprefix(BOM) if before.startswith(BOM.encode()) else content
