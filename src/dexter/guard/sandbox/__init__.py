"""Running commands where the operating system holds them to the policy."""

import re
import sys

from dexter.guard.effects import Effect
from dexter.guard.places import Places
from dexter.guard.sandbox.bubblewrap import Bubblewrap
from dexter.guard.sandbox.placeholders import Placeholders
from dexter.guard.sandbox.policy import Policy
from dexter.guard.sandbox.remedies import unavailable
from dexter.guard.sandbox.seatbelt import Seatbelt
from dexter.guard.settings import SandboxSettings
from dexter.system import processes
from dexter.system.processes import Command

_BACKENDS: dict[str, type[Bubblewrap | Seatbelt]] = {"linux": Bubblewrap, "darwin": Seatbelt}
_PROOF_SECONDS = 30
_FILE_FAILURE = re.compile(
    r"read-only file system|EROFS|resource busy|EBUSY|operation not permitted|EPERM"
    r"|permission denied|EACCES|could not (lock|write) config|connect to the docker daemon",
    re.IGNORECASE,
)
_NETWORK_FAILURE = re.compile(
    r"network is unreachable|ENETUNREACH|name resolution|(could not|couldn't) (resolve|connect)"
    r"|EAI_AGAIN|ENOTFOUND|failed to (connect|lookup)|no such host|connection refused|ECONNREFUSED",
    re.IGNORECASE,
)


class Sandbox:
    """Commands confined after `start` share their processes and loopback; others have their own.

    `close` takes the placeholders away, so call it in either case.
    """

    def __init__(self, places: Places, settings: SandboxSettings) -> None:
        self._policy, self._placeholders = Policy(places, settings), Placeholders()
        if (backend := _BACKENDS.get(sys.platform)) is None:
            raise unavailable(f"{sys.platform} has none", "use Linux, macOS or WSL 2")
        self._backend = backend(self._policy)

    async def start(self) -> None:
        """Raises `InputError`, with the remedy, if no command could run confined."""
        await self._backend.start()
        trial = self.confine(processes.script("/bin/sh", ":"))
        finished = await processes.run(trial, self._policy.places.cwd, {}, _PROOF_SECONDS)
        if finished.code != 0:
            raise self._backend.failure(finished.output)

    async def close(self) -> None:
        await self._backend.close()
        self._placeholders.remove()

    def confine(self, command: Command) -> Command:
        """Start the result at once: it is made for the files that exist now."""
        layout = self._policy.layout()
        if isinstance(self._backend, Bubblewrap):
            self._placeholders.provide(layout.placeholders)
        return processes.through(self._backend.launcher(layout), command)

    def refusal(self, effect: Effect) -> str | None:
        """Why the policy forbids it, as a sentence without its full stop."""
        return self._policy.refusal(effect)

    def hint(self, output: str) -> str:
        """A line for the model, if a command's failure looks like the sandbox's doing."""
        if _FILE_FAILURE.search(output):
            cause = (
                "only the project, temporary folders and package caches are writable, git's config"
                " and hooks are not, and credentials are hidden"
            )
        elif not self._policy.network and _NETWORK_FAILURE.search(output):
            cause = "the network is off, but for servers that your own commands started"
        else:
            return ""
        return f"[This may be the sandbox: {cause}. Work within that, or tell the user.]"
