"""`codemode`: a Python program that calls tools, of which only the result enters the context."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from dexter.agent.events import ToolContent
from dexter.agent.tool import Tool, ToolContext, ToolOutput, no_effects
from dexter.runtime.extension_api import ExtensionAPI

NAME = "codemode"
DEFAULT_TIMEOUT_SECONDS = 600
_ABOUT_TIMEOUT = f"Seconds in all, default {DEFAULT_TIMEOUT_SECONDS}"


class Arguments(Struct):
    code: str
    timeout: Annotated[float, Meta(gt=0, description=_ABOUT_TIMEOUT)] | None = None


def setup(api: ExtensionAPI) -> None:
    async def run(args: Arguments, context: ToolContext) -> ToolOutput:
        from dexter.extensions.codemode.program import run_program

        return await run_program(args, context, api.session._parts.toolbox)

    def shown(result: ToolContent) -> str:
        from dexter.extensions.codemode.report import for_user

        return for_user(result)

    about = " ".join(Path(__file__).with_name("description.md").read_text("utf-8").split())
    api.register_tool(Tool(NAME, about, Arguments, run, effects=no_effects))
    api.register_renderer(NAME, call=lambda given: str(given.get("code", "")), result=shown)
