"""The `memory` tool."""

from collections.abc import Sequence

from dexter.agent.tool import ToolError
from dexter.extensions.memory import Change
from dexter.extensions.memory.block import tagged
from dexter.extensions.memory.entries import fullness, new_entry, spliced
from dexter.extensions.memory.store import Contents, MemoryFile
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.parent import Parent
from dexter.system.errors import InputError


def run(args: Change, api: ExtensionAPI) -> str:
    if args.target == "user" and api.is_child:
        raise ToolError("Only an agent that talks with the user may change what is known of them.")
    file, mask = MemoryFile(args.target, api.session.cwd), Parent(api.session).mask

    def edit(contents: Contents) -> Contents:
        entries = contents.entries
        try:
            at = len(entries) if args.action == "add" else _matching(entries, args.match.strip())
            return Contents(spliced(file, entries, at, entry), contents.trusted)
        except InputError as error:
            # The prompt shows the file as it was, and other agents may have written since.
            raise ToolError(f"{error} It now holds:\n{tagged(file, contents, mask)}") from None

    try:
        entry = None if args.action == "remove" else new_entry(args.content, file, mask)
        after = file.change(edit, "tool")
    except InputError as error:
        raise ToolError(str(error)) from None
    done = "Removed" if entry is None else "Saved for later sessions"
    return f"{done}. {file.path.name} holds {fullness(file, after.entries)}."


def _matching(entries: Sequence[str], match: str) -> int:
    """A whole entry wins, since one that is part of another could not be named otherwise."""
    if not match:
        raise InputError("Give `match`: text that is in just one entry of the file.")
    found = {match} if match in entries else {entry for entry in entries if match in entry}
    if len(found) != 1:
        raise InputError(f"`match` is in {len(found)} entries of the file; it must be in just one.")
    return entries.index(found.pop())
