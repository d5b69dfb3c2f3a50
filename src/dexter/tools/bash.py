"""The `bash` tool."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from dexter.agent.tool import Tool, ToolContext, ToolError, ToolOutput
from dexter.guard.effects import Script
from dexter.tools.shell import Job, Shell, require_no_nul

DEFAULT_TIMEOUT_SECONDS = 300
_UPDATE_SECONDS = 0.1


class Arguments(Struct):
    command: str
    timeout: (
        Annotated[float, Meta(description=f"Seconds, default {DEFAULT_TIMEOUT_SECONDS}")] | None
    ) = None
    background: Annotated[bool, Meta(description="Return at once with a job id")] = False


def tool(shell: Shell) -> Tool:
    async def run(args: Arguments, context: ToolContext) -> ToolOutput:
        if args.timeout is not None and args.timeout < 0:
            raise ToolError("timeout cannot be negative.")
        job, note = shell.start(args.command)
        if args.background:
            if args.timeout:
                reason = f"timed out after {args.timeout:g} s"
                timer = asyncio.get_running_loop().call_later(args.timeout, _expire, job, reason)
                job.process.gone.add_done_callback(lambda _: timer.cancel())
            return ToolOutput(f"{note}Started {_handover(shell, job)}")
        await follow(
            job, args.timeout or DEFAULT_TIMEOUT_SECONDS, context.update, context.max_bytes
        )
        text = note + job.report(context.max_bytes)
        if job.running and not job.stopped_because:
            text += f"\nWhat it left running is {_handover(shell, job)}"
        code = job.process.returncode
        failed = code != 0 or job.stopped_because is not None
        if failed and shell.sandbox and (hint := shell.sandbox.hint(text)):
            text += f"\n{hint}"
        return ToolOutput(text, details={"exitCode": code}, is_error=failed)

    description = (
        "Run a bash command in the working directory. Each call is a new shell without input: "
        "`cd` and variables do not last."
    )
    return Tool("bash", description, Arguments, run, listed=True, effects=_effects)


def _effects(args: Arguments, cwd: Path) -> list[Script]:
    require_no_nul(args.command)
    return [Script(args.command)]


def _expire(job: Job, reason: str) -> None:
    if job.running:
        job.stop(reason)


def _handover(shell: Shell, job: Job) -> str:
    id = shell.name(job)
    return f'{id}: read it with bash_output {{"id":"{id}"}}, stop it with kill_shell.'


async def follow(job: Job, timeout: float, update: Callable[[str], None], max_bytes: int) -> None:
    """Wait for the command, and report its output a few times a second."""
    loop = asyncio.get_running_loop()
    pending: asyncio.TimerHandle | None = None

    def report() -> None:
        nonlocal pending
        pending = None
        update(job.output.preview())

    def schedule() -> None:
        nonlocal pending
        pending = pending or loop.call_later(_UPDATE_SECONDS, report)

    job.on_output = schedule
    try:
        async with asyncio.timeout(timeout):
            await job.process.wait()
    except TimeoutError:
        job.stop(f"timed out after {timeout:g} s; raise timeout, or use background")
        await job.process.end()
    except asyncio.CancelledError:
        job.stop("interrupted")
        update(job.output.take(max_bytes, final=True))
        raise
    finally:
        job.on_output = None
        if pending:
            pending.cancel()
