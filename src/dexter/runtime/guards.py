"""Setting up a session's permissions and sandbox."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from dexter.guard.permissions import Permissions
from dexter.guard.places import Places
from dexter.runtime.options import Options
from dexter.runtime.settings import Settings
from dexter.system import git, processes

if TYPE_CHECKING:
    from dexter.guard.sandbox import Sandbox

_STATUS_SECONDS = 20
_STATUS = (
    *("git", "--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false"),
    *("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--"),
)


async def start_sandbox(
    options: Options, settings: Settings, places: Places, closing: AsyncExitStack
) -> "Sandbox | None":
    if not (settings.sandbox.enabled if options.sandbox is None else options.sandbox):
        return None
    from dexter.guard.sandbox import Sandbox

    sandbox = Sandbox(places, settings.sandbox)
    closing.push_async_callback(sandbox.close)
    await sandbox.start()
    return sandbox


def permissions_for(
    options: Options,
    settings: Settings,
    places: Places,
    environment: Callable[[], Mapping[str, str]],
    sandbox: "Sandbox | None",
) -> Permissions:
    machine = places.machine

    async def uncommitted(paths: Sequence[Path]) -> set[Path]:
        """Untracked files do not count, since most are a build's. In doubt, every folder does."""
        checkouts: dict[Path, list[Path]] = {}
        for path, top in zip(paths, await machine.call(git.tops, paths), strict=True):
            if top:
                checkouts.setdefault(top, []).append(path)
        found: set[Path] = set()
        for top, group in checkouts.items():
            command = processes.program([*_STATUS, os.path.commonpath(group)], keep_stderr=False)
            command = sandbox.confine(command) if sandbox else command
            finished = await processes.run(
                command, top, environment(), _STATUS_SECONDS, start=machine.start
            )
            entries = filter(None, finished.output.split("\0"))
            changed = [top / entry[3:] for entry in entries if entry[:2].strip() != "D"]
            holders = {holder for file in changed for holder in (file, *file.parents)}
            found.update(holders.intersection(group))
            if finished.code != 0:
                found.update(await machine.consult(set[Path], filter(machine.isdir, group)))
        return found

    chosen = replace(settings.permissions, mode=options.permissions or settings.permissions.mode)
    refusal = [sandbox.refusal] if sandbox else []
    return Permissions(places, chosen, environment, uncommitted, *refusal)
