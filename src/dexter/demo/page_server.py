"""What stands behind the page of `dexter demo --web`: the model, and an end to every run."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from dexter.demo import model, project, scratch_folder
from dexter.demo.page_model import Performer
from dexter.frontends.web.starting.choices import Choices
from dexter.frontends.web.starting.demo import Demo
from dexter.system import services, watcher
from dexter.system.paths import agent_dir
from dexter.testing import ScriptedServer

MADE_UP_PRICE = {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75}
_CAP_DOLLARS = "5"
_LOOK_SECONDS = 0.2


@asynccontextmanager
async def hosted(folder: Path, tell: Callable[[str], None]) -> AsyncIterator[Demo]:
    """After `scratch_folder.enter_scratch`, so every service is the demo's."""
    confined = await scratch_folder.lay_out(folder, tell)
    with ScriptedServer(otherwise=Performer()) as server:
        server.install(agent_dir(), cost=MADE_UP_PRICE)
        # The page lists the models of local servers, and those would be the user's.
        os.environ.update(OLLAMA_HOST=server.url, LLAMA_BASE_URL=server.url)
        tying = asyncio.create_task(_tie_runs())
        try:
            choices = Choices(
                check=project.CHECK,
                model=scratch_folder.MODEL,
                max_cost=_CAP_DOLLARS,
                no_sandbox=not confined,
            )
            yield Demo(choices, model.CODE)
        finally:
            for name in services.names():
                services.stop(name)
            tying.cancel()
            await asyncio.wait([tying])


async def _tie_runs() -> None:
    """Should this process be killed, its runs would wait for their model for ever."""
    tied: set[int] = set()
    try:
        while True:
            live = {found.pid for found in map(services.find, services.names()) if found}
            for session in live ^ tied:
                (watcher.add_session if session in live else watcher.release)(session)
            tied = live
            await asyncio.sleep(_LOOK_SECONDS)
    finally:
        for session in tied:
            watcher.release(session)
