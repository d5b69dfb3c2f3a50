"""The paths that the file tools are given, and what the model has seen of their files."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dexter.agent.tool import ToolContext
from dexter.ai.messages import Message, ToolResultMessage
from dexter.guard.effects import Reads
from dexter.system.jsontext import JsonObject
from dexter.system.machine import LOCAL, Machine
from dexter.system.text import well_formed
from dexter.tools import disk


def resolve(cwd: Path, given: str, may_be_new: bool = False, machine: Machine = LOCAL) -> Path:
    """`disk.spelled`, as a look-up."""
    return machine.ask(disk.spelled, cwd, given, may_be_new)


def reads_path(args: Any, cwd: Path, machine: Machine = LOCAL) -> list[Reads]:
    """The effects of a tool that reads what its `path` names."""
    return [Reads(resolve(cwd, args.path or ".", machine=machine))]


class SeenFiles:
    """Hashes of files as the model last saw them. Results carry them, so they survive a resume."""

    def __init__(self, history: Iterable[Message] = ()) -> None:
        self._hashes: dict[str, str] = {}
        self._inherited: dict[str, str] = {}
        self._program: tuple[str, SeenFiles] | None = None
        for message in history:
            details = message.details if isinstance(message, ToolResultMessage) else None
            if isinstance(details, dict) and "sha256" in details:
                self._hashes[str(details.get("path"))] = details["sha256"]

    def by(self, context: ToolContext) -> "SeenFiles":
        """A program knows what the model does, but the model does not see what a program reads."""
        if not context.for_program:
            return self
        if not self._program or self._program[0] != context.call_id:
            self._program = context.call_id, SeenFiles()
            self._program[1]._inherited = self._hashes
        return self._program[1]

    def note(self, real: str, digest: str) -> JsonObject:
        """Returns the `details` for the tool's result."""
        self._hashes[key := well_formed(real)] = digest
        return {"path": key, "sha256": digest}

    def ever(self, real: str) -> bool:
        return (key := well_formed(real)) in self._hashes or key in self._inherited

    def current(self, real: str, digest: str) -> bool:
        return digest in (self._hashes.get(key := well_formed(real)), self._inherited.get(key))
