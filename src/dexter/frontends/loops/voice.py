"""An unattended loop on stderr: lines that stay, and on a terminal one that says what goes on."""

import asyncio
import os
import stat
import sys
import threading

from dexter.frontends.stdio import can_redraw, redraw_line, stderr_columns, tell
from dexter.system.errors import InputError
from dexter.system.text import one_line


class LoopVoice:
    def __init__(self) -> None:
        self._live = can_redraw()
        self._shown = ""

    def tell(self, line: str) -> None:
        self.doing("")
        tell(line)

    def doing(self, activity: str) -> None:
        if self._live and activity != self._shown:
            redraw_line(activity and f"  {one_line(activity, stderr_columns() - 8)}")
            self._shown = activity

    def require_answers(self) -> None:
        if not os.isatty(0) and stat.S_ISCHR(os.fstat(0).st_mode):
            raise InputError("Nobody is here to answer questions; add --auto, or use a terminal.")

    async def ask(self, question: str, default: str) -> str:
        """One line of stdin. A thread reads it, so that a signal can still end the run."""
        self.tell(f"\n{question}\nType an answer, or press Enter for: {default}")
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[bytes] = loop.create_future()

        def read() -> None:
            loop.call_soon_threadsafe(answer.set_result, sys.stdin.buffer.readline())

        threading.Thread(target=read, daemon=True).start()
        return (await asyncio.shield(answer)).decode("utf-8-sig", "replace").strip()
