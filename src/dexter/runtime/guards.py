"""Setting up a session's permissions and sandbox."""

from collections.abc import Callable, Mapping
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
    async def has_uncommitted(folder: Path) -> bool:
        """Untracked files do not count, since most are a build's. In doubt, the answer is yes."""
        if not git.top(folder):
            return False
        status = ["status", "--porcelain", "--untracked-files=no", "--", "."]
        argv = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *status]
        command = processes.program(argv, keep_stderr=False)
        command = sandbox.confine(command) if sandbox else command
        finished = await processes.run(command, folder, environment(), _STATUS_SECONDS)
        changes = [line[:2].strip() for line in finished.output.splitlines()]
        return finished.code != 0 or any(change != "D" for change in changes)

    chosen = replace(settings.permissions, mode=options.permissions or settings.permissions.mode)
    refusal = [sandbox.refusal] if sandbox else []
    return Permissions(places, chosen, environment, has_uncommitted, *refusal)
