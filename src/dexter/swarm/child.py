"""A child's life: it takes one assignment, and stops when its parent says so or is gone."""

import asyncio
import atexit
import importlib
import os
import signal
import socket
from collections.abc import Sequence

from msgspec.structs import replace

from dexter.agent import events
from dexter.agent.arguments import struct_schema
from dexter.agent.result import Result
from dexter.ai import wire
from dexter.runtime.extensions import BUILT_IN
from dexter.runtime.options import ExtensionSource
from dexter.runtime.ui import UI
from dexter.swarm.protocol import Answer, Assignment, Down, Hello, Settled, Warned
from dexter.swarm.questions import Approver, RelayedUI
from dexter.swarm.reporter import Reporter
from dexter.swarm.work import Audience, perform
from dexter.system.channel import Channel
from dexter.system.errors import DexterError, LimitReached
from dexter.system.failures import explained
from dexter.tools import bash, edit, read, write

_USED_BY_EVERY_SESSION = (
    *("concurrent.futures.thread", "encodings.utf_8_sig", "dexter.agent.misses"),
    *("dexter.extensions.skills.library", "dexter.extensions.skills.listing"),
    *("dexter.guard.sandbox", "dexter.runtime.resources"),
)


def preload() -> None:
    """What every child would otherwise do for itself."""
    wire.load_all()
    for module in (*BUILT_IN.values(), *_USED_BY_EVERY_SESSION):
        importlib.import_module(module)
    for tool in (bash, edit, read, write):
        struct_schema(tool.Arguments)


def main(link: socket.socket) -> None:
    async def live() -> None:
        channel: Channel[Down] = await Channel.over(link, Down)
        channel.send(Hello(os.getpid()))
        if isinstance(assignment := await channel.receive(), Assignment):
            os.environ.clear()
            os.environ.update(assignment.environment)
            await serve(channel, assignment, own_process=True)
        atexit._run_exitfuncs()
        await channel.close()
        os._exit(0)  # no thread of an extension may hold it up

    asyncio.run(live())


async def serve(
    channel: Channel[Down],
    assignment: Assignment,
    *,
    own_process: bool,
    extensions: Sequence[ExtensionSource] | None = None,
) -> None:
    ui = RelayedUI(channel.send)
    work = asyncio.create_task(_work(channel, assignment, ui, own_process, extensions))

    def stop() -> None:
        if not work.cancelling():
            work.cancel()

    async def listen() -> None:
        while isinstance(answer := await channel.receive(), Answer):
            ui.answered(answer)
        stop()

    if own_process:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop)
    listening = asyncio.create_task(listen())
    try:
        await asyncio.wait([work])
    finally:
        listening.cancel()
        stop()


async def _work(
    channel: Channel[Down],
    assignment: Assignment,
    ui: RelayedUI,
    own_process: bool,
    extensions: Sequence[ExtensionSource] | None,
) -> None:
    reporter = Reporter(channel.send, assignment.watched)

    def on_event(event: events.Event) -> None:
        if isinstance(event, events.Notice) and event.level == "warning":
            channel.send(Warned(event.message))
        reporter.on_event(event)

    def on_settled(settled: Settled) -> None:
        reporter.flush()
        channel.send(settled)

    remote = Approver(ui.select) if assignment.attended else UI()
    audience = Audience(ui if assignment.interactive else remote, on_event, reporter, on_settled)
    try:
        task = assignment.task
        if own_process and task.cwd and not task.remote:
            os.chdir(task.cwd)
        task = replace(task, extensions=extensions or task.extensions)
        await perform(task, assignment.lineage, assignment.branch, audience)
    except Exception as error:
        cause = str(error) if isinstance(error, DexterError) else explained(error)
        limit = isinstance(error, LimitReached)
        on_settled(Settled(Result(status="limit" if limit else "failed", error=cause)))
    finally:
        reporter.flush()
