"""Telling the model that the link to its machine has dropped since its last call."""

from typing import Any

from msgspec.structs import replace

from dexter.agent.tool import Tool, ToolContext, ToolError, ToolOutput
from dexter.system.machine import Machine


def with_news(tool: Tool, machine: Machine) -> Tool:
    async def run(arguments: Any, context: ToolContext) -> ToolOutput | str:
        if context.for_program:  # it would take the note for data
            return await tool.run(arguments, context)
        try:
            output = await tool.run(arguments, context)
        except ToolError as error:
            raise ToolError(_noted(str(error), machine.news())) from None
        output = ToolOutput(output) if isinstance(output, str) else output
        return replace(output, text=_noted(output.text, machine.news()))

    return replace(tool, run=run) if machine.host else tool


def _noted(text: str, news: str) -> str:
    return text if news in text else f"[{news}]\n{text}"
