"""Running commands where the operating system holds them to the policy."""

from dexter.guard.effects import Effect
from dexter.guard.places import Places
from dexter.guard.settings import SandboxSettings
from dexter.system.errors import InputError
from dexter.system.processes import Command


class Sandbox:
    def __init__(self, places: Places, settings: SandboxSettings) -> None:
        self._places, self._settings = places, settings

    async def start(self) -> None:
        """Raises `InputError`, with the remedy, if no command could run confined."""
        raise InputError("No sandbox can start here; use --no-sandbox.")

    async def close(self) -> None:
        pass

    def confine(self, command: Command) -> Command:
        return command

    def refusal(self, effect: Effect) -> str | None:
        """Why the policy forbids it, as a sentence without its full stop."""
        return None

    def hint(self, output: str) -> str:
        """A line for the model, if a command's failure looks like the sandbox's doing."""
        return ""
