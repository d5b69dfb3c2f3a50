"""`dexter` without `-p`."""

import asyncio
import signal
from collections.abc import Callable, Sequence
from pathlib import Path

from dexter.cli.signals import interruptible
from dexter.frontends.stdio import Stdout, tell
from dexter.frontends.tui.app import App
from dexter.frontends.tui.terminal import Terminal
from dexter.runtime.desk import Desk


def run(
    make_desk: Callable[[], Desk],
    prompts: Sequence[str],
    files: Sequence[Path],
    pick_session: bool,
    stdout: Stdout,
) -> int:
    async def work() -> None:
        desk = make_desk()
        await App(Terminal(0, stdout.fd), desk).run(prompts, files, pick_session)
        if desk.path:
            spent = f"Cost: {desk.spend.cost_text()}. " * bool(desk.spend.requests)
            tell(f"\n{spent}Go on with `dexter -c`, or choose a session with `dexter -r`.")

    # In raw mode Ctrl+C is a key, so the UI deals with SIGINT itself.
    return asyncio.run(interruptible(work(), (signal.SIGTERM, signal.SIGHUP)))
