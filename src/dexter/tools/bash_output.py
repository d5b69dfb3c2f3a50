"""The `bash_output` tool."""

import asyncio
import time
from typing import Annotated

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext, ToolOutput, no_effects
from dexter.tools.shell import Shell

DEFAULT_WAIT_SECONDS = 10
MAX_WAIT_SECONDS = 600
_POLL_SECONDS = 0.02


class Arguments(Struct):
    id: str
    wait: (
        Annotated[
            float, Meta(description="Seconds to wait for the job to end", ge=0, le=MAX_WAIT_SECONDS)
        ]
        | None
    ) = None


def tool(shell: Shell) -> Tool:
    async def run(args: Arguments, context: ToolContext) -> ToolOutput:
        job = shell.named(args.id)
        until_output = args.wait is None
        deadline = time.monotonic() + (DEFAULT_WAIT_SECONDS if args.wait is None else args.wait)
        while job.running and not (until_output and job.output) and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        if not (running := job.running):
            await job.process.wait()  # for the last of its output
        return ToolOutput(job.report(context.max_bytes), _waited=running and args.wait != 0)

    description = (
        "Read what a background job has printed since the last read, and its status. Without "
        f"`wait`, it waits up to {DEFAULT_WAIT_SECONDS} s for any output."
    )
    return Tool("bash_output", description, Arguments, run, effects=no_effects)
