"""The agent folder, and the files that people edit."""

import asyncio
import difflib
import os
import shlex
import shutil
import stat
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from pathlib import Path

import msgspec

from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.doctor.finding import Context, Finding
from dexter.frontends.tui.keymap import load_keymap
from dexter.guard import vault
from dexter.runtime.loading import find_project
from dexter.runtime.settings import Settings, load_settings
from dexter.swarm.roles import Roles
from dexter.system.documents import read_document
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.paths import AGENT_DIR_VARIABLE, Place, agent_dir

LOW_DISK_BYTES = 500 * 1024 * 1024
_NEAR = 0.88
"""How alike two names must be."""
_PIS_OWN = {"themes": None}
"""Settings of pi's that look like slips for ours."""
_PRIVATE = (Place.AUTH, Place.SECRETS)
_OTHERS = stat.S_IRWXG | stat.S_IRWXO


async def files(context: Context) -> AsyncIterator[Finding]:
    folder = agent_dir()
    there = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not there.is_dir() or not os.access(there, os.W_OK | os.X_OK):
        remedy = f"Make it one, or name another in {AGENT_DIR_VARIABLE}."
        yield Finding("broken", f"{there} is not a folder that you can write.", remedy)
        return
    if (free := shutil.disk_usage(there).free) < LOW_DISK_BYTES:
        remedy = f"Make room; {Place.SPILL.path} and {Place.CHECKPOINTS.path} can be deleted."
        yield Finding("warning", f"Only {free >> 20} MB are free for {folder}.", remedy)
    else:
        yield Finding("ok", f"{folder} can be written.")
    for path in (place.path for place in _PRIVATE):
        if path.is_file() and (mode := stat.S_IMODE(path.stat().st_mode)) & _OTHERS:
            remedy = f"Run `chmod go= {shlex.quote(str(path))}`."
            close = partial(asyncio.to_thread, path.chmod, mode & ~_OTHERS)
            yield Finding("warning", f"{path} is open to other users.", remedy, close)


def readable(context: Context) -> bool:
    """Whether a session could read its settings and keys."""
    return not _unreadable(context)


async def settings(context: Context) -> AsyncIterator[Finding]:
    project = find_project(context.cwd, None)
    found = [Finding.of("broken", said, "Correct it.") for said in _unreadable(context)]
    if not found:
        found += _misspelt(Place.SETTINGS.path)
        if project.folder:
            found += _misspelt(project.folder / Place.SETTINGS.value[0])
    if project.notice:
        cause, _, remedy = project.notice.partition("not loaded. ")
        text = f"{cause}not loaded." if remedy else project.notice
        found.append(Finding("warning", text, remedy or "Correct that."))
    warnings: list[str] = []
    load_keymap(warnings.append)
    Roles(project.folder, warnings.append)
    found += (Finding.of("warning", said, "Correct it.") for said in warnings)
    for finding in found or [Finding("ok", "Settings, models, keys and roles can be read.")]:
        yield finding


def _unreadable(context: Context) -> list[str]:
    readers: list[Callable[[], object]] = [
        lambda: load_settings(find_project(context.cwd, None).folder),
        lambda: Credentials(Providers({})),
        vault.entries,
    ]
    faults = []
    for read in readers:
        try:
            read()
        except InputError as error:
            faults.append(str(error))
    return faults


def _misspelt(path: Path) -> Iterator[Finding]:
    """An unknown name is ignored, so a slip in that of a cap or a guard would go unseen."""

    def below(written: JsonObject, known: JsonObject, prefix: str) -> Iterator[Finding]:
        spelt = {name.lower(): name for name in known}
        for name, value in written.items():
            if name in known:
                if isinstance(value, dict) and isinstance(known[name], dict):
                    yield from below(value, known[name], f"{prefix}{name}.")
            elif near := difflib.get_close_matches(name.lower().replace("_", ""), spelt, 1, _NEAR):
                text = f"{path} has {prefix}{name}, which is ignored."
                yield Finding("warning", text, f"Write {spelt[near[0]]}, if you meant that.")

    return below(read_document(path, JsonObject), _PIS_OWN | msgspec.to_builtins(Settings()), "")
