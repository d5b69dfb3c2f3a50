"""The profiles of the browser that Dexter starts. Chrome lets only one process use each."""

import asyncio
import itertools
import os
import shutil
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

import msgspec

from dexter.system import locks
from dexter.system.files import replace_file
from dexter.system.paths import Place

LASTING = "profile"
# No flag does this. Chrome would connect to a link's host before the filter has judged it, and tell
# Google of the forms and passwords that it meets.
_PREFERENCES: dict[str, dict[str, object]] = {
    "net": {"network_prediction_options": 2},
    "profile": {"password_manager_leak_detection": False},
    "autofill": {"profile_enabled": False, "credit_card_enabled": False},
}


async def take(closing: AsyncExitStack) -> Path:
    """The lasting one if it is free, else an empty one. What a killed agent has left of the
    latter goes when it is next taken."""
    for number in itertools.count():
        name = f"spare-{number}" if number else LASTING
        if (lock := await locks.wait_for_lock(Place.LOCKS.path / f"browser-{name}", 0)) is not None:
            closing.callback(os.close, lock)
            break
    Place.BROWSER.path.mkdir(mode=0o700, exist_ok=True)
    folder = Place.BROWSER.path / name
    if name != LASTING:

        async def empty() -> None:
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)

        await empty()
        closing.push_async_callback(empty)
    _set_preferences(folder / "Default" / "Preferences")
    return folder


def _set_preferences(file: Path) -> None:
    present: dict[str, Any] = {}
    with suppress(FileNotFoundError, msgspec.DecodeError):
        present = msgspec.json.decode(file.read_bytes(), type=dict)
    ours = {name: present.get(name, {}) | values for name, values in _PREFERENCES.items()}
    replace_file(file, msgspec.json.encode(present | ours))
