"""The `bash` tool."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, defstruct

from dexter.agent.tool import Tool, ToolContext, ToolError, ToolOutput
from dexter.agent.truncation import too_large
from dexter.guard.effects import Effect, Script, UsesSecret
from dexter.guard.secrets import Secrets
from dexter.system.errors import DexterError
from dexter.system.jsontext import JsonObject
from dexter.tools.shell import Job, Shell, require_no_nul

DEFAULT_TIMEOUT_SECONDS = 300
_UPDATE_SECONDS = 0.1
_ABOUT_SECRETS = "Set these as environment variables for this command. Output shows them masked"


class Arguments(Struct):
    command: str
    timeout: (
        Annotated[float, Meta(description=f"Seconds, default {DEFAULT_TIMEOUT_SECONDS}")] | None
    ) = None
    background: Annotated[bool, Meta(description="Return at once with a job id")] = False


def tool(shell: Shell) -> Tool:
    known = shell.secrets.names

    def prepare(arguments: JsonObject) -> JsonObject:
        """Without a vault the argument is unknown, and the command would run as if it had none."""
        names = arguments.get("secrets")
        if isinstance(names, str) and names.isidentifier():
            names = arguments["secrets"] = [names]
        if isinstance(names, list):
            _require_known(names, known)
        return arguments

    def effects(args: Arguments, cwd: Path) -> list[Effect]:
        require_no_nul(args.command)
        _require_known(_asked(args), known)
        return [Script(args.command), *map(UsesSecret, _asked(args))]

    async def run(args: Arguments, context: ToolContext) -> ToolOutput:
        if args.timeout is not None and args.timeout < 0:
            raise ToolError("timeout cannot be negative.")
        secrets = await _values(shell.secrets, _asked(args))
        job, note = await shell.start(args.command, variables=secrets)
        if args.background:
            if args.timeout:
                reason = f"timed out after {args.timeout:g} s"
                timer = asyncio.get_running_loop().call_later(args.timeout, _expire, job, reason)
                job.process.gone.add_done_callback(lambda _: timer.cancel())
            return ToolOutput(f"{note}Started {_handover(shell, job)}")
        job.output.make_room(context.max_bytes)
        await follow(
            job, args.timeout or DEFAULT_TIMEOUT_SECONDS, context.update, context.max_bytes
        )
        text = note + job.report(context.max_bytes)
        if job.running and not job.stopped_because:
            text += f"\nWhat it left running is {_handover(shell, job)}"
        code = job.process.returncode
        failed = code != 0 or bool(job.stopped_because or job.process.lost)
        if failed and shell.sandbox and (hint := shell.sandbox.hint(text)):
            text += f"\n{hint}"
        if failed and "python: command not found" in text:  # as on macOS and Debian
            text += "\n[Try python3.]"
        if context.for_program and job.output.total_bytes > context.max_bytes:
            raise ToolError(too_large("The command ran, but its output", context.max_bytes))
        if context.for_program and not failed:
            text = text.removesuffix("[exit code 0]")
        return ToolOutput(text, details={"exitCode": code}, is_error=failed)

    description = (
        "Run a bash command in the working directory. Each call is a new shell without input: "
        "`cd` and variables do not last."
    )
    shape = _with_secrets(known) if known else Arguments
    return Tool("bash", description, shape, run, listed=True, prepare=prepare, effects=effects)


def _with_secrets(known: Sequence[str]) -> type[Struct]:
    """The names are an enum, since a lean tool list drops descriptions."""
    name: Any = Annotated[str, Meta(extra_json_schema={"enum": list(known)})]
    names = Annotated[list[name], Meta(description=_ABOUT_SECRETS)]
    return defstruct("Arguments", [("secrets", names, [])], bases=(Arguments,))


def _asked(args: Arguments) -> list[str]:
    return getattr(args, "secrets", [])


def _require_known(names: Sequence[object], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise ToolError(
                f"Not run: there is no secret {name!r}. Secrets: {', '.join(known) or 'none'}. The "
                "user can add one with `dexter secret set NAME`, for the next session."
            )


async def _values(secrets: Secrets, names: Sequence[str]) -> dict[str, str]:
    try:
        return await secrets.variables(names) if names else {}
    except DexterError as error:
        raise ToolError(f"Not run. Tell the user: {error}") from None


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
