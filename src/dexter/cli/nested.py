"""`dexter -p` in an agent's command: the prompt becomes a subagent of that agent."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from dexter.cli.signals import interruptible
from dexter.frontends.stdio import Stdout, tell
from dexter.runtime.nesting import Address
from dexter.runtime.options import Options
from dexter.swarm.handoff.client import Upstream
from dexter.swarm.task import Task
from dexter.system import jsontext
from dexter.system.errors import DexterError, InputError, LimitReached


def run(
    address: Address, options: Options, prompts: Sequence[str], files: list[Path], stdout: Stdout
) -> int:
    if len(prompts) > 1:
        raise InputError("A subagent takes one prompt; quote it, or use `dexter fanout`.")

    async def work() -> None:
        result = await Upstream(address).run_one(
            Task(prompts[0], files=files, **structs.asdict(options))
        )
        if result.status != "done":
            if result.answer:
                tell(result.answer)
            raise (LimitReached if result.status == "limit" else DexterError)(result.error)
        stdout.print(result.answer if options.schema is None else jsontext.dumps(result.output))

    return asyncio.run(interruptible(work()))
