"""The research kit. No family of its tools is imported until a search or a call needs it."""

from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module

from dexter.agent.tool import Tool
from dexter.runtime.extension_api import ExtensionAPI

FAMILIES = {
    "trove_query": "trove",
    "parse_document": "documents",
    "web_": "web",
    "browser_": "browser",
    "troy": "troy",
    "inspect_artifact": "binaries",
}
"""The start of some tools' names, and the package that has their `tools(api)` and
`readiness(settings)`."""
_LOCAL_ONLY = ("trove", "documents", "binaries")
"""They open the project's files themselves."""


def setup(api: ExtensionAPI) -> None:
    @cache
    def made(family: str) -> Sequence[Tool]:
        return tuple(import_module(f"{__name__}.{family}").tools(api))

    async def tools(family: str) -> Sequence[Tool]:
        return made(family)

    async def command(rest: str) -> str:
        from dexter.extensions.kit.readiness import of_all_tools

        off = [f"Off with --remote: {', '.join(_LOCAL_ONLY)}."] * api._host.remote
        lines = [one.line for one in of_all_tools(api.session._parts.setup.settings)]
        return "\n".join([*lines, *off])

    for prefix, family in FAMILIES.items():
        if not (api._host.remote and family in _LOCAL_ONLY):
            api._register_tool_source(prefix, partial(tools, family))
    api.register_command("kit", command, "See which research tools are ready")
