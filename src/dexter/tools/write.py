"""The `write` tool."""

from pathlib import Path

from msgspec import Struct

from dexter.agent.tool import Tool, ToolContext, ToolError, ToolOutput
from dexter.guard.effects import Writes
from dexter.system.locks import locked_path
from dexter.tools.replacement import require_no_lost_bytes
from dexter.tools.workspace import (
    BOM,
    SeenFiles,
    load_for_change,
    require_text,
    resolve,
    save,
    shown,
)


class Arguments(Struct):
    path: str
    content: str


def tool(seen: SeenFiles) -> Tool:
    async def run(args: Arguments, context: ToolContext) -> ToolOutput:
        if args.path.endswith("/"):
            raise ToolError(f"{args.path} names a folder; add the file's name.")
        path = resolve(context.cwd, args.path, may_be_new=True)
        with locked_path(path):
            before = load_for_change(path) if path.exists() else b""
            require_text(path, before, len(before))
            data = _in_style_of(before, args.content).encode()
            if before and data != before:
                _require_seen(seen.by(context), path, before)
            save(path, data)
        text = f"Wrote {len(data)} bytes to {shown(context.cwd, path)}."
        return ToolOutput(text, details=seen.by(context).note(path, data))

    description = "Create a file, or replace one that you have read. Makes missing folders."
    return Tool("write", description, Arguments, run, listed=True, effects=_effects)


def _effects(args: Arguments, cwd: Path) -> list[Writes]:
    return [Writes(resolve(cwd, args.path, may_be_new=True))]


def _require_seen(seen: SeenFiles, path: Path, before: bytes) -> None:
    if not seen.current(path, before):
        why = "changed since you read it" if seen.ever(path) else "exists and you have not read it"
        raise ToolError(f"Not written: {path} {why}. Read it first.")


def _in_style_of(before: bytes, content: str) -> str:
    """`read` hides a BOM and CRLF endings, so `write` puts them back."""
    require_no_lost_bytes(before.decode(errors="surrogateescape"), content)
    if before.count(b"\r\n") * 2 > before.count(b"\n"):
        content = content.replace("\r\n", "\n").replace("\n", "\r\n")
    return BOM + content.removeprefix(BOM) if before.startswith(BOM.encode()) else content
