"""One call of `codemode`, from its source to what the model is told."""

import asyncio
import re

import pydantic_monty as monty
from msgspec.structs import replace

from dexter.agent.dispatch import Tools
from dexter.agent.tool import ToolContext, ToolError, ToolOutput
from dexter.agent.truncation import MAX_PROGRAM_BYTES
from dexter.extensions.codemode import DEFAULT_TIMEOUT_SECONDS, Arguments
from dexter.extensions.codemode.calls import Calls, Overdone
from dexter.extensions.codemode.interpreter import Interpreter
from dexter.extensions.codemode.report import as_details, report, tally
from dexter.extensions.codemode.values import as_json
from dexter.system.units import plural

MAX_CODE_CHARS = 100_000
_FENCED = re.compile(r"\s*```\w*[ \t]*\r?\n(.*)\n\s*```\s*", re.DOTALL)
_SOURCE_NAME = re.compile(r'File "<python-input-\d+>", ')
_UNAWAITED = "<coroutine "
_AWAIT = "Put `await` before each call of a tool or an async function."
_NOTHING = "(The program printed nothing and has no value. End it with an expression.)"
_HINTS = {
    "'coroutine' object": _AWAIT,
    "TimeoutError: feed time": "It computed for too long; look for an endless loop, or use bash.",
    "MemoryError": "Keep and print less: take from each result what you need as it comes.",
    "PermissionError": "A program reaches files only through tools: use read, write or bash.",
    "ModuleNotFoundError": "This Python has few modules; for the real one, use bash.",
    "gather() does not": "Catch errors in an `async def` around each call.",
}


async def run_program(args: Arguments, context: ToolContext, tools: Tools) -> ToolOutput:
    if context.for_program:
        raise ToolError("A program cannot start another; define a function instead.")
    if len(args.code) > MAX_CODE_CHARS:
        raise ToolError(f"A program takes {MAX_CODE_CHARS:,} characters; let it read its data.")
    code = fenced[1] if (fenced := _FENCED.fullmatch(args.code)) else args.code
    calls, printed = Calls(context, tools), monty.CollectString(MAX_PROGRAM_BYTES)
    try:
        said, failed = await _within(args.timeout or DEFAULT_TIMEOUT_SECONDS, code, calls, printed)
    finally:
        calls.close()
    if calls.submitted and not failed:
        return replace(calls.submitted, images=())
    parts = [printed.output.removesuffix("\n"), said]
    if failed:
        changed = any(not e.read_only and e.status != "not started" for e in calls.entries)
        parts += [f"\n{report(calls.entries)}", "What the calls changed stays." * changed]
    else:
        parts = parts if any(parts) else [_NOTHING]
        parts += _notes(said, calls)
    details = as_details(calls.entries, told=failed)
    text = "\n".join(filter(None, parts))
    return ToolOutput(text, details=details, is_error=failed, _waited=calls.waited)


async def _within(
    seconds: float, code: str, calls: Calls, printed: monty.CollectString
) -> tuple[str, bool]:
    """Its value or its error, and whether it failed. A call that raises, as when a cap is reached,
    takes the whole group down, so the program never gets to catch that."""
    try:
        async with asyncio.timeout(seconds), asyncio.TaskGroup() as group:
            try:
                value = await Interpreter(calls, group).run(code, printed)
            except (monty.MontyError, Overdone) as error:
                calls.drop_waiting()
                return _explained(error), True
    except TimeoutError:
        return f"The program was stopped after {seconds:g} s; raise timeout, or do less.", True
    except ExceptionGroup as failures:
        if isinstance(first := failures.exceptions[0], Overdone):
            return str(first), True
        raise first from None
    try:
        plain = value is None or isinstance(value, str)
        return (value or "") if plain else as_json(value, lenient=True), False
    except ValueError as error:
        return f"The program ended, but its value cannot be shown: {error}.", True


def _explained(error: Exception) -> str:
    if not isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
        return str(error)
    last = error.display("type-msg")
    own = not last.startswith("RuntimeError")  # a tool's error may quote anything
    hints = [hint for sign, hint in _HINTS.items() if own and sign in last]
    return "\n".join([_SOURCE_NAME.sub("", error.display()), *hints])


def _notes(value: str, calls: Calls) -> list[str]:
    notes = [_AWAIT] * (_UNAWAITED in value)
    if failed := [entry for entry in calls.entries if entry.status == "failed"]:
        notes.append(f"{tally(calls.entries)} The last failure: {failed[-1]}")
    if calls.images:
        notes.append(f"{plural(calls.images, 'image')} left out; call the tool itself to see one.")
    return [f"({note})" for note in notes]
