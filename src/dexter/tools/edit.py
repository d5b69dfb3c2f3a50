"""The `edit` tool."""

from msgspec import Struct

from dexter.agent.tool import Tool, ToolContext, ToolError, ToolOutput
from dexter.system.jsontext import JsonObject
from dexter.system.locks import locked_path
from dexter.tools import diff
from dexter.tools.replacement import apply_edits
from dexter.tools.workspace import BOM, SeenFiles, load_for_change, require_text, resolve, save


class Edit(Struct, rename="camel"):
    old_text: str
    new_text: str


class Arguments(Struct):
    path: str
    edits: list[Edit]


def tool(seen: SeenFiles) -> Tool:
    async def run(args: Arguments, context: ToolContext) -> ToolOutput:
        if not args.edits:
            raise ToolError("edits is empty.")
        path = resolve(context.cwd, args.path)
        with locked_path(path):
            stored = load_for_change(path)
            require_text(path, stored, len(stored))
            # This decoding round-trips any bytes, whatever the file's real encoding.
            whole = stored.decode(errors="surrogateescape")
            before = whole.removeprefix(BOM)
            after = apply_edits(before, [(edit.old_text, edit.new_text) for edit in args.edits])
            data = (whole[: len(whole) - len(before)] + after).encode(errors="surrogateescape")
            save(path, data)
        line = diff.first_changed_line(before, after)
        details = {"diff": diff.unified(before, after), "firstChangedLine": line}
        # An edit does not show the model what someone else changed meanwhile.
        if seen.current(path, stored):
            details |= seen.note(path, data)
        return ToolOutput(f"Edited {args.path} at line {line}.", details=details)

    description = (
        "Replace text in a file. Each oldText must occur exactly once in the file as it is now; "
        "keep it short. All edits apply, or none."
    )
    return Tool("edit", description, Arguments, run, listed=True, prepare=_accept_single_edit)


def _accept_single_edit(arguments: JsonObject) -> JsonObject:
    if "oldText" in arguments and "edits" not in arguments:
        arguments["edits"] = [{k: arguments.pop(k, None) for k in ("oldText", "newText")}]
    elif isinstance(arguments.get("edits"), dict):
        arguments["edits"] = [arguments["edits"]]
    return arguments
