"""MCP servers as sources of tools and prompts. None starts, and the SDK is not imported, until the
model or the user needs one."""

from collections.abc import Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

from dexter.agent import hooks
from dexter.agent.tool import Tool
from dexter.extensions.mcp.names import PREFIX, prefix_of, safe_name
from dexter.runtime.commands import Prompts
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.mcp_servers import McpServers
from dexter.system.text import listed

if TYPE_CHECKING:
    from dexter.extensions.mcp.server_set import ServerSet

_MAX_NAMED = 20


def setup(api: ExtensionAPI) -> None:
    found = api._host.lineage.mcp or McpServers()

    @cache
    def server_set() -> "ServerSet":
        from dexter.extensions.mcp.server_set import of_session

        return of_session(api, found)

    async def command(rest: str) -> str:
        from dexter.extensions.mcp.command import run

        return await run(server_set(), rest)

    async def start(hook: hooks.SessionStart) -> None:
        from dexter.extensions.mcp.trust import settle

        if await settle(found, api.ui, api.session._parts.bus.warn):
            api.session._parts.system_prompt.provide_anew()

    async def tools(prefix: str) -> Sequence[Tool]:
        return await server_set().tools(prefix)

    def section(lean: bool) -> str:
        within_reach = api.session._parts.toolbox.heritable
        names = [
            safe_name(name)
            for name, one in found.declared.items()
            if one.on and any(tool.startswith(prefix_of(name)) for tool in within_reach)
        ]
        if not names or "tool_search" not in within_reach:
            return ""
        servers = listed(names, _MAX_NAMED)
        return f"tool_search also finds the tools of these MCP servers: {servers}."

    async def fetch(name: str, rest: str) -> str | None:
        return await server_set().prompt(name, rest) if name.lower().startswith(PREFIX) else None

    if not api.is_child:  # a child's prompt may be a model's, which gets none of the commands
        api.register_command("mcp", command, "See MCP servers, turn them on and off, or sign in")
    if not (found.declared or found.untrusted or found.problems):
        return
    for prefix in map(prefix_of, found.declared | found.untrusted):
        api._register_tool_source(prefix, partial(tools, prefix))
    api.register_section("mcp", section)
    if not api.is_child:
        api._register_prompts("mcp", Prompts(lambda: server_set().prompts(), fetch=fetch))
        api.on(hooks.SessionStart, start)
