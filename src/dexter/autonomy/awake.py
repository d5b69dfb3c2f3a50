"""Keeping the machine from falling asleep while a loop runs."""

import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from dexter.system import processes
from dexter.system.git_command import path_outside

_INHIBITORS = (
    ("caffeinate", "-i"),
    ("systemd-inhibit", "--what=idle:sleep", "--who=Dexter", "sleep", "1000d"),
)
_NEEDED = ("PATH", "DBUS_SYSTEM_BUS_ADDRESS")


@asynccontextmanager
async def awake(project: Path) -> AsyncIterator[None]:
    """A system that refuses, or has no way, is left to sleep."""
    env = {name: os.environ[name] for name in _NEEDED if name in os.environ}
    env["PATH"] = path_outside(project, env)
    holders = [
        processes.Process(processes.program(argv), Path("/"), env, lambda output: None)
        for argv in _INHIBITORS
        if shutil.which(argv[0], path=env["PATH"])
    ]
    try:
        yield
    finally:
        for holder in holders:
            await holder.end()
