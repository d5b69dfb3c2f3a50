"""All the servers of a session, or of a `dexter mcp` command."""

import asyncio

from msgspec.structs import replace

from dexter.agent.tool import Tool
from dexter.extensions.mcp import editing, prompts
from dexter.extensions.mcp.entry import each_checked
from dexter.extensions.mcp.host import Host
from dexter.extensions.mcp.server import Server
from dexter.extensions.mcp.tools import tools_of
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.mcp_servers import Declared, McpServers
from dexter.system.errors import InputError
from dexter.system.text import listed, one_line


def of_session(api: ExtensionAPI, found: McpServers) -> "ServerSet":
    parts, shell = api.session._parts, api.session._parts.shell
    told = api.ui, api.notify, parts.bus.warn
    host = Host(api.session.cwd, shell.environment, parts.secrets, *told, shell.confine)
    server_set = ServerSet(found, host)
    parts.setup.children.push_async_callback(server_set.aclose)
    return server_set


class ServerSet:
    def __init__(self, found: McpServers, host: Host) -> None:
        self.found, self.host = found, host
        self.servers: dict[str, Server] = {}
        """Those that are on, and whose entries can be used."""
        self.faults: dict[str, InputError] = {}
        self._made_from: dict[str, Declared] = {}
        self._take_in()

    def named(self, name: str) -> Server:
        """Raises `InputError` with the reason why there is none."""
        if name in self.servers:
            return self.servers[name]
        self._declared(name)
        off = InputError(f"The MCP server {one_line(name)} is off; turn it on with /mcp.")
        raise self.faults.get(name, off)

    async def tools(self, prefix: str) -> list[Tool]:
        server = next((one for one in self.servers.values() if one.prefix == prefix), None)
        listing = server and await server.listed()
        return tools_of(server, listing) if server and listing else []

    def prompts(self) -> dict[str, str]:
        return {
            name: f"{prompts.usage(prompt)} {prompt.description}".strip()
            for server in self.servers.values()
            for name, prompt in prompts.prompts_of(server).items()
        }

    async def prompt(self, name: str, typed: str) -> str:
        for server in self.servers.values():
            if name.lower().startswith(server.prefix.lower()):
                text, images = await prompts.fetch(server, name, typed)
                if images:
                    self.host.warn(f"The images of /{name} are left out.")
                if not text.strip():
                    raise InputError(f"/{name} has no text; choose another prompt.")
                return text
        raise InputError(f"No MCP server that is on has /{one_line(name)}; see /mcp.")

    async def switch(self, name: str, on: bool) -> None:
        """In the file that names it. An editor's server changes for this session only."""
        declared = self._declared(name)
        if file := declared.switched_in or declared.file:
            editing.switch(file, name, on)
        entry = declared.entry | {"disabled": not on, "enabled": on}
        if on != declared.on:
            self.found.declared[name] = replace(declared, entry=entry)
        await self.follow()

    async def follow(self) -> None:
        """After a change to what is declared."""
        for name in [n for n in self.servers if self.found.declared[n] != self._made_from[n]]:
            await self.servers.pop(name).stop()
        self._take_in()

    async def aclose(self) -> None:
        await asyncio.gather(*(server.stop() for server in self.servers.values()))

    def _take_in(self) -> None:
        self._made_from = {name: one for name, one in self.found.declared.items() if one.on}
        self.faults = {}
        for name, entry in each_checked(self._made_from):
            if isinstance(entry, InputError):
                self.faults[name] = entry
            elif name not in self.servers:
                declared = self._made_from[name]
                self.servers[name] = Server(name, declared, entry, self._host_for(declared))

    def _host_for(self, declared: Declared) -> Host:
        """A project's server may be code that an agent wrote, so it stays in the sandbox. The
        user's own need their keys, which that hides, so they are let out while the user is here."""
        host = self.host
        if not (declared.file and declared.of_project):
            return replace(host, confine=lambda command: command) if host.ui.interactive else host
        folder = declared.file.parent
        return replace(host, cwd=folder) if host.cwd.is_relative_to(folder) else host

    def _declared(self, name: str) -> Declared:
        if name in self.found.declared:
            return self.found.declared[name]
        if name in self.found.untrusted:
            advice = "accept it with `dexter mcp trust`"
            raise InputError(f"{self.found.project_file} is not trusted as it is; {advice}.")
        known = listed(self.found.declared, 20)
        advice = f"choose from {known}" if known else "add it with `dexter mcp add`"
        raise InputError(f"There is no MCP server {one_line(name)}; {advice}.")
