"""The `edit` tool."""

from pathlib import Path

from msgspec import Struct

from dexter.agent.tool import Tool, ToolContext, ToolError, ToolOutput
from dexter.guard.effects import Reads, Writes
from dexter.system.jsontext import JsonObject
from dexter.system.machine import Machine
from dexter.tools import diff, disk
from dexter.tools.disk import BOM, digest, shown
from dexter.tools.replacement import UNDECODED, changes_for, spliced
from dexter.tools.seen import SeenFiles
from dexter.tools.workspace import resolve


class Edit(Struct, rename="camel"):
    old_text: str
    new_text: str


class Arguments(Struct):
    path: str
    edits: list[Edit]


def tool(seen: SeenFiles, machine: Machine) -> Tool:
    async def run(args: Arguments, context: ToolContext) -> ToolOutput:
        if not args.edits:
            raise ToolError("edits is empty.")
        path, real = await machine.call(disk.locate, context.cwd, args.path, False)
        async with machine.locked(real):
            stored = await machine.call(disk.load, path, False)
            # This decoding round-trips any bytes, whatever the file's real encoding.
            whole = stored.decode(errors="surrogateescape")
            before = whole.removeprefix(BOM)
            changes = changes_for(before, [(edit.old_text, edit.new_text) for edit in args.edits])
            if (after := spliced(before, changes)) == before:
                raise ToolError("Not changed: the file already holds the new text.")
            data = (whole[: len(whole) - len(before)] + after).encode(errors="surrogateescape")
            loaded = digest(stored)
            await machine.change(disk.save, path, data, machine.host and loaded)
        line = diff.first_changed_line(before, changes)
        details = {"diff": diff.unified(before, changes), "firstChangedLine": line}
        # An edit does not show the model what someone else changed meanwhile.
        if sight := (known := seen.by(context)).current(real, loaded):
            last = before.count("\n", 0, changes[-1].end) + 1
            added = after.count("\n") - before.count("\n")
            details |= known.note(real, sight.edited(digest(data), line, last, added))
        text = f"Edited {shown(context.cwd, path)} at line {line}."
        if not all(edit.new_text.isascii() for edit in args.edits) and UNDECODED.search(before):
            text += " The file is not UTF-8, but the new text was written as UTF-8."
        return ToolOutput(text, details=details)

    def effects(args: Arguments, cwd: Path) -> list[Reads | Writes]:
        """A miss shows the nearest lines, so an edit is also a read."""
        path = resolve(cwd, args.path, machine=machine)
        return [Reads(path), Writes(path)]

    description = (
        "Replace text in a file. Each oldText must occur exactly once in the file as it is now; "
        "keep it short. All edits apply, or none."
    )
    return Tool(
        "edit",
        description,
        Arguments,
        run,
        listed=True,
        prepare=_accept_single_edit,
        effects=effects,
    )


def _accept_single_edit(arguments: JsonObject) -> JsonObject:
    edits = arguments.get("edits") or []
    if isinstance(edits, dict):
        edits = arguments["edits"] = [edits]
    if arguments.get("oldText") is not None and isinstance(edits, list):
        single = {key: arguments.pop(key, None) for key in ("oldText", "newText")}
        arguments["edits"] = edits if single in edits else [*edits, single]
    return arguments
