"""The `kill_shell` tool."""

from msgspec import Struct

from dexter.agent.tool import Tool, ToolContext, no_effects
from dexter.tools.shell import Shell


class Arguments(Struct):
    id: str


def tool(shell: Shell) -> Tool:
    async def run(args: Arguments, context: ToolContext) -> str:
        job = shell.named(args.id)
        if job.running:
            job.stop("by kill_shell")
        await job.process.end()
        return job.report(context.max_bytes)

    description = "Stop a background job and every process that it started. Prefer it to pkill."
    return Tool("kill_shell", description, Arguments, run, effects=no_effects)
