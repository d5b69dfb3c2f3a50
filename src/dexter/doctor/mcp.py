"""Whether the entries of MCP servers can be used. No server is started."""

import os
import shutil
from collections.abc import AsyncIterator

from dexter.doctor.finding import Context, Finding
from dexter.extensions.mcp import trust
from dexter.extensions.mcp.entry import Entry, each_checked
from dexter.runtime.mcp_servers import find_servers


async def servers(context: Context) -> AsyncIterator[Finding]:
    found = find_servers(context.cwd, None)
    on = {name: one for name, one in found.declared.items() if one.on}
    faults = trust.problems(found) + [trust.untrusted_notice(found)] * found.undecided
    for name, entry in each_checked(on):
        if isinstance(entry, Entry) and _is_missing(entry):
            faults.append(f"The MCP server {name} runs {entry.command}, not on PATH; install it.")
    for fault in faults:
        yield Finding.of("warning", fault, "Correct it.")
    if not faults:
        text = f"MCP servers that are on: {', '.join(on)}. `dexter mcp list` tries them."
        yield Finding("ok", text if on else "No MCP server is on.")


def _is_missing(entry: Entry) -> bool:
    """A relative path depends on where the server starts."""
    relative = os.sep in entry.command and not os.path.isabs(entry.command)
    path = entry.env.get("PATH")
    return bool(entry.command) and not relative and not shutil.which(entry.command, path=path)
