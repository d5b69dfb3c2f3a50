"""`/mcp`, and the states that it shares with `dexter mcp list`."""

import asyncio
from contextlib import suppress

from dexter.extensions.mcp import trust
from dexter.extensions.mcp.host import ServerFault
from dexter.extensions.mcp.prompts import prompts_of
from dexter.extensions.mcp.server import Server
from dexter.extensions.mcp.server_set import ServerSet
from dexter.extensions.mcp.tools import tools_of
from dexter.system.errors import InputError
from dexter.system.text import one_line, visible
from dexter.system.units import plural

NONE = "There are no MCP servers; add one with `dexter mcp add`."
_ACTIONS = {
    "tools": "Show its tools and prompts",
    "off": "Turn it off",
    "restart": "Restart it",
    "login": "Sign in",
    "logout": "Sign out",
    "on": "Turn it on",
}
_UNTRUSTED = "not trusted"


async def run(server_set: ServerSet, rest: str) -> str:
    action, _, name = rest.partition(" ")
    if not rest:
        return await _choose(server_set)
    if action not in _ACTIONS or not name.strip():
        raise InputError(f"Write /mcp alone, or /mcp {'|'.join(_ACTIONS)} NAME.")
    return await _act(server_set, action, name.strip())


def states(server_set: ServerSet) -> dict[str, str]:
    found, rows = server_set.found, {}
    for name in found.declared:
        server = server_set.servers.get(name)
        rows[name] = _state(server) if server else "invalid" if name in server_set.faults else "off"
    return rows | {name: _UNTRUSTED for name in found.untrusted if name not in rows}


def troubles(server_set: ServerSet) -> list[str]:
    failures = (server.failure for server in server_set.servers.values() if server.failure)
    return [*trust.problems(server_set.found), *failures]


async def start_all(server_set: ServerSet) -> None:
    async def start(server: Server) -> None:
        with suppress(ServerFault):  # it keeps the reason
            await server.ready()

    await asyncio.gather(*map(start, server_set.servers.values()))


def _state(server: Server) -> str:
    state = "failed" if server.failure else "running" if server.running else "on"
    if not server.listing:
        return state
    tools, prompts = len(tools_of(server, server.listing)), len(server.listing.prompts)
    counts = (plural(n, kind) for n, kind in ((tools, "tool"), (prompts, "prompt")) if n)
    return ", ".join([state, *counts])


async def _choose(server_set: ServerSet) -> str:
    ui, found = server_set.host.ui, server_set.found
    rows = {f"{one_line(name)}: {state}": name for name, state in states(server_set).items()}
    overview = visible("\n".join([*rows, *troubles(server_set)])) or NONE
    review = [f"Review {found.project_file}"] * bool(found.untrusted)
    if not (ui.interactive and rows and (row := await ui.select("MCP servers", [*rows, *review]))):
        return overview
    if (name := rows.get(row)) is None or name not in found.declared:
        trusted = await trust.ask_trust(found, ui)
        await server_set.follow()
        return f"{found.project_file} is {'loaded' if trusted else 'not loaded'}."
    server = server_set.servers.get(name)
    fitting = ["off"] if found.declared[name].on else ["on"]
    if server:
        fitting = ["tools", "off", "restart", *["login", "logout"] * bool(server.entry.url)]
    options = {_ACTIONS[action]: action for action in fitting}
    fault = server.failure if server else str(server_set.faults.get(name, ""))
    chosen = await ui.select(visible(f"{row}\n{fault}".strip()), list(options))
    return await _act(server_set, options[chosen], name) if chosen else overview


async def _act(server_set: ServerSet, action: str, name: str) -> str:
    if action in ("on", "off"):
        await server_set.switch(name, action == "on")
        return f"{one_line(name)}: {states(server_set)[name]}"
    server = server_set.named(name)
    if action == "login" and not server_set.host.ui.interactive:
        raise InputError("Nobody is here to sign in; use `dexter mcp login`.")
    if action == "logout":
        await server.log_out()
        return f"Signed out of {server.name}."
    if action == "restart":
        await server.stop()
    await (server.log_in() if action == "login" else server.ready())
    lines = [f"{server.name}: {_state(server)}"]
    if action == "tools" and server.listing:
        lines += (f"  {tool.name}" for tool in tools_of(server, server.listing))
        lines += (f"  /{command}" for command in prompts_of(server))
    return "\n".join(lines)
