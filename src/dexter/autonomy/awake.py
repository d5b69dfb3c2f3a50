"""Keeping the machine from falling asleep while a loop runs."""

import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from dexter.system import processes

_INHIBITORS = (
    ("caffeinate", "-i"),
    ("systemd-inhibit", "--what=idle:sleep", "--who=Dexter", "--no-ask-password", "sleep", "1000d"),
)
_NEEDED = ("PATH", "DBUS_SYSTEM_BUS_ADDRESS")


@asynccontextmanager
async def awake() -> AsyncIterator[None]:
    """A system that refuses, or has no way, is left to sleep."""
    env = {name: os.environ[name] for name in _NEEDED if name in os.environ}
    holders = [
        processes.Process(processes.program(argv), Path("/"), env, lambda output: None)
        for argv in _INHIBITORS
        if shutil.which(argv[0])
    ]
    try:
        yield
    finally:
        for holder in holders:
            await holder.end()
