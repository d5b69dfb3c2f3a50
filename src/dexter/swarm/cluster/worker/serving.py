"""A worker's life: it tries what tasks will need, takes them until it is stopped, and tidies up."""

import asyncio
import os
import socket
import tempfile
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from datetime import timedelta
from functools import lru_cache, partial
from pathlib import Path

from msgspec.structs import replace

from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.guard import temporal
from dexter.guard.places import Places
from dexter.guard.secrets import Secrets
from dexter.runtime.guards import start_sandbox
from dexter.runtime.options import Options
from dexter.runtime.settings import load_settings
from dexter.swarm.cluster.connection import connect, patiently
from dexter.swarm.cluster.messages import HEARTBEAT_SECONDS, Job, Outcome
from dexter.swarm.cluster.transfer.depot import Depot
from dexter.swarm.cluster.worker.attempt import Attempt, Shared
from dexter.swarm.cluster.worker.hosting import new_worker
from dexter.swarm.cluster.worker.ledgers import Ledgers
from dexter.swarm.open_files import allow_open_files
from dexter.system import debuglog
from dexter.system.errors import DexterError
from dexter.system.failures import explained
from dexter.system.forks import Forks
from dexter.system.git_command import find_git
from dexter.system.text import one_line
from dexter.system.units import plural

TIDY_SECONDS = 30
FAREWELL_SECONDS = 10
"""How long a worker that is stopping tries to tell the server how its attempts ended."""
_DESCRIPTORS_FACTOR = 3
"""An attempt has its ledger and a git of its own, beside what a local task has."""
_REMEMBERED_WARNINGS = 256


async def serve(
    address: str, concurrency: int | None, flags: Options, forks: Forks, say: Callable[[str], None]
) -> None:
    """Until it is cancelled, at which it hands its tasks back."""
    settings, flags = load_settings(), replace(flags, sandbox=flags.sandbox is not False)
    concurrency = concurrency or settings.subagents.concurrency
    allow_open_files(_DESCRIPTORS_FACTOR * concurrency)
    find_git(Path("/"))

    def tell(text: str) -> None:
        say(secrets.mask(text))

    warn = lru_cache(_REMEMBERED_WARNINGS)(lambda text: tell(f"warning: {text}"))
    secrets = Secrets(Credentials(Providers({})), warn)
    await secrets.load()
    async with AsyncExitStack() as trial:
        folder = Path(trial.enter_context(tempfile.TemporaryDirectory())).resolve()
        await start_sandbox(flags, settings, Places(folder), trial)
    client = await connect(address)
    for variable in temporal.VARIABLES:  # children get our environment
        os.environ.pop(variable, None)
    os.chdir("/")  # the folder that we were started in may be deleted
    name = f"worker {os.getpid()}@{one_line(socket.gethostname())}"
    shared = Shared(name, flags, client, forks, Depot(), Ledgers(), secrets, tell, warn)
    chores = [asyncio.create_task(chore(shared)) for chore in (_tidy_now_and_then, _keep_in_touch)]
    try:
        mode = flags.permissions or settings.permissions.mode
        rights = f"permissions {mode}, {'' if flags.sandbox else 'no '}sandbox"
        tell(
            f"Ready: {name} takes {plural(concurrency, 'task')} at once from {address} ({rights})."
        )
        await _take_tasks(shared, concurrency)
    finally:
        for chore in chores:
            chore.cancel()
        await asyncio.wait(chores)
        await shared.depot.tidy(idle_seconds=0)
        shared.ledgers.close()
        await forks.close()


async def _take_tasks(shared: Shared, concurrency: int) -> None:
    under_way: set[asyncio.Future[None]] = set()

    async def attempt(job: Job) -> Outcome:
        under_way.add(ended := asyncio.get_running_loop().create_future())
        try:
            return await Attempt(shared, job).run()
        finally:
            under_way.remove(ended)
            ended.set_result(None)

    worker = new_worker(shared.client, attempt, concurrency)
    running = asyncio.create_task(worker.run())
    try:
        await asyncio.shield(running)
    except Exception as error:
        raise DexterError(
            f"Temporal refuses this worker ({debuglog.record(error)}); check its namespace and "
            "its credentials."
        ) from None
    except asyncio.CancelledError:
        stopping = asyncio.create_task(worker.shutdown())
        while under_way:
            await asyncio.wait(under_way)
        if not (await asyncio.wait([stopping], timeout=FAREWELL_SECONDS))[0]:
            shared.warn("Temporal does not answer, so it will take this worker for dead.")
        raise


async def _keep_in_touch(shared: Shared) -> None:
    """Heartbeats that fail are not reported to us."""
    ask = partial(shared.client.service_client.check_health, timeout=timedelta(seconds=5))
    while True:
        with suppress(DexterError):  # a refusal is an answer too
            await patiently(ask)
        shared.heard = time.monotonic()
        await asyncio.sleep(HEARTBEAT_SECONDS)


async def _tidy_now_and_then(shared: Shared) -> None:
    while True:
        try:
            await shared.depot.tidy()
            shared.ledgers.tidy()
        except (DexterError, OSError) as error:
            shared.warn(explained(error))
        await asyncio.sleep(TIDY_SECONDS)
