"""The `vortex` tool: `dexter vortex` for a model, whose shell may not start a loop."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext, ToolOutput
from dexter.guard.effects import Delegates, Effect, Script
from dexter.runtime.extension_api import ExtensionAPI

_DESCRIPTION = (
    "Improve the score of a committed eval in a loop of fresh agents, committing each gain to the "
    "current branch. Read the skill `vortex` first."
)
_Command = Annotated[str, Meta(pattern=r"\S")]


class Arguments(Struct):
    eval: _Command
    goal: str = ""
    target: float | None = None
    minimize: bool | None = None
    iterations: Annotated[int, Meta(ge=1)] | None = None
    check: _Command | None = None
    protect: tuple[str, ...] = ()
    max_cost: float | None = None
    max_tokens: int | None = None


def setup(api: ExtensionAPI) -> None:
    async def run(args: Arguments, context: ToolContext) -> ToolOutput:
        from dexter.extensions.vortex.running import run_loop

        return await run_loop(api, args, context)

    api.register_tool(Tool("vortex", _DESCRIPTION, Arguments, run, effects=_effects))


def _effects(args: Arguments, cwd: Path) -> list[Effect]:
    """The harness runs these itself, so no later call would have them judged."""
    commands = filter(None, (args.eval, args.check, "git commit"))
    return [*map(Script, commands), Delegates()]
