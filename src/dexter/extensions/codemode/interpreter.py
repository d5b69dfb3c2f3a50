"""Running source in Monty, which stops whenever it needs anything from outside and asks us."""

import asyncio
from collections.abc import Callable
from typing import Any

import pydantic_monty as monty

from dexter.agent.tool import ToolError
from dexter.extensions.codemode.calls import Calls, Pending
from dexter.system import watcher

MAX_COMPUTE_SECONDS = 30
"""Without the time that it waits for calls."""
MAX_MEMORY_BYTES = 256 * 1024 * 1024
_MAX_PAUSES = 20_000
"""Monty counts each call, wait and look-up of a name. Our limit on calls should come first."""
_SLEEPS = {"time.sleep": False, "asyncio.sleep": True}
"""Whether each is awaited."""


class Interpreter:
    def __init__(self, calls: Calls, group: asyncio.TaskGroup) -> None:
        self._calls, self._group = calls, group
        self._pending: dict[int, Pending] = {}
        self._sleeps: list[Pending] = []

    async def run(self, code: str, printed: monty.CollectString) -> Any:
        """The value of its last expression. Raises `MontyError`."""
        limits: monty.ResourceLimits = {
            "max_feed_duration_secs": MAX_COMPUTE_SECONDS,
            "max_memory": MAX_MEMORY_BYTES,
            "max_suspensions": _MAX_PAUSES,
        }
        async with (
            monty.AsyncMonty(max_processes=1) as pool,
            pool.checkout(limits=limits, os_policy={"sleep": "call_host"}) as session,
        ):
            worker = session.worker_pid
            assert worker
            watcher.adopt(worker)  # Monty starts it, with an empty environment
            try:
                await session.feed_run("import asyncio, json, re")  # which models often forget
                step = await session.feed_start(code, print_callback=printed)
                while not isinstance(step, monty.MontyComplete):
                    step = await self._answer(step)
                return step.output
            finally:
                watcher.disown(worker)
                for sleep in self._sleeps:
                    sleep.cancel()

    async def _answer(
        self,
        step: monty.AsyncFunctionSnapshot
        | monty.AsyncFutureSnapshot
        | monty.AsyncNameLookupSnapshot,
    ) -> monty.AsyncSnapshot:
        if isinstance(step, monty.AsyncNameLookupSnapshot):
            known = await self._calls.knows(name := step.variable_name)
            return await (step.resume(value=_function(name)) if known else step.resume())
        if isinstance(step, monty.AsyncFunctionSnapshot):
            if step.is_os_function and step.function_name not in _SLEEPS:
                return await step.resume_not_handled()
            return await step.resume(await self._begin(step))
        awaited = {id: self._pending[id] for id in step.pending_call_ids}
        done, _ = await asyncio.wait(awaited.values(), return_when=asyncio.FIRST_COMPLETED)
        ready = [id for id, task in awaited.items() if task in done]
        return await step.resume({id: self._pending.pop(id).result() for id in ready})

    async def _begin(self, step: monty.AsyncFunctionSnapshot) -> monty.ExternalResult:
        name = step.function_name
        if step.is_os_function and not _SLEEPS[name]:
            return await _sleep(step.args[0])
        try:
            if step.is_os_function:
                self._sleeps.append(task := self._group.create_task(_sleep(step.args[0])))
            else:
                task = await self._calls.start(name, step.args, step.kwargs, self._group)
        except ToolError as error:
            return {"exc_type": "NameError", "message": str(error)}
        except ValueError as error:
            return {"exc_type": "TypeError", "message": f"Invalid arguments for {name}: {error}."}
        self._pending[step.call_id] = task
        return {"future": ...}


async def _sleep(seconds: float) -> monty.ExternalSettledResult:
    await asyncio.sleep(seconds)
    return {"return_value": None}


def _function(name: str) -> Callable[[], None]:
    """For a tool that is used as a value. Only its name crosses over, and calls come by that."""

    def tool() -> None: ...

    tool.__name__ = name
    return tool
