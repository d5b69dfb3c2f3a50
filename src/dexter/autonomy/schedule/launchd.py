"""An agent of launchd, on macOS."""

import asyncio
import os
import plistlib
import time
from collections.abc import Sequence
from pathlib import Path

from dexter.autonomy.schedule import times
from dexter.autonomy.schedule.job import STOP_SECONDS
from dexter.autonomy.schedule.scheduler import Entry, ask, failure, find
from dexter.system.files import replace_file

_UNLOAD_SECONDS = 2 * STOP_SECONDS
_POLL_SECONDS = 0.2


class Launchd:
    async def obstacle(self) -> str | None:
        if not find("launchctl"):
            return "launchctl is not on the PATH"
        if (await ask("launchctl", "print", _domain())).code != 0:
            return "launchd runs agents only while you are logged in at the desktop"
        return None

    def caveat(self) -> str | None:
        return None

    def files(self, name: str) -> list[Path]:
        return [Path.home() / "Library/LaunchAgents" / f"{_label(name)}.plist"]

    async def add(self, entry: Entry) -> None:
        await self._unload(entry.name)
        replace_file(path := self.files(entry.name)[0], plist(entry), 0o644)
        if (done := await ask("launchctl", "bootstrap", _domain(), str(path))).code != 0:
            raise failure("launchctl bootstrap", done)

    async def holds(self, name: str) -> bool:
        return (await ask("launchctl", "print", f"{_domain()}/{_label(name)}")).code == 0

    async def remove(self, name: str, files: Sequence[Path]) -> bool:
        loaded = await self._unload(name)
        present = [path for path in files if path.exists()]
        for path in present:
            path.unlink()
        return loaded or bool(present)

    async def _unload(self, name: str) -> bool:
        """`bootout` returns before the job has gone, and until then `bootstrap` fails."""
        if not await self.holds(name):
            return False
        done = await ask("launchctl", "bootout", f"{_domain()}/{_label(name)}")
        deadline = time.monotonic() + _UNLOAD_SECONDS
        while await self.holds(name):
            if time.monotonic() > deadline:
                raise failure("launchctl bootout", done)
            await asyncio.sleep(_POLL_SECONDS)
        return True


def plist(entry: Entry) -> bytes:
    """Unlike `StartInterval`, a calendar makes up for a start that fell into a sleep."""
    calendar = [
        {"Minute": minute} | ({} if hour is None else {"Hour": hour})
        for hours, minutes in times.rows(entry.every)
        for hour in hours or (None,)
        for minute in minutes or range(60)
    ]
    return plistlib.dumps(
        {
            "Label": _label(entry.name),
            "ProgramArguments": list(entry.argv),
            "StartCalendarInterval": calendar,
            "ExitTimeOut": STOP_SECONDS,
        }
    )


def _label(name: str) -> str:
    return f"com.dexter.keepalive.{name}"


def _domain() -> str:
    return f"gui/{os.getuid()}"
