"""`dexter` without `-p`."""

import asyncio
import shlex
import signal
from collections.abc import Callable, Sequence
from pathlib import Path

from dexter.cli.signals import interruptible
from dexter.frontends.stdio import Stdout, tell
from dexter.frontends.tui.app import App
from dexter.frontends.tui.terminal import Terminal
from dexter.guard.spend import cost_text
from dexter.runtime.session_series import SessionSeries


def run(
    make_series: Callable[[], SessionSeries],
    prompts: Sequence[str],
    files: Sequence[Path],
    pick_session: bool,
    stdout: Stdout,
) -> int:
    async def work(app: App) -> None:
        await app.run(prompts, files, pick_session)
        if app.series.path:
            spend = app.series.spend
            spent = f"Cost: {cost_text(spend)}. " * bool(spend.requests)
            remote = app.series.options.remote
            again = shlex.join(["dexter", *(["--remote", remote] if remote else [])])
            tell(f"\n{spent}Go on with `{again} -c`, or choose a session with `{again} -r`.")

    async def main() -> int:
        terminal = Terminal(0, stdout.fd)
        app = App(terminal, make_series())
        # In raw mode Ctrl+C is a key, so the UI deals with SIGINT itself. A signal quits rather
        # than cancels, which would cut short an ending that the terminal's EOF has begun.
        ending = signal.SIGTERM, signal.SIGHUP
        return await interruptible(work(app), ending, app.quit, terminal.leave)

    return asyncio.run(main())
