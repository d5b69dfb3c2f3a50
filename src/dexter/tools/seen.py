"""What the model has seen of files, so that `write` replaces nothing else."""

from collections.abc import Iterable

from msgspec import Struct

from dexter.agent.tool import ToolContext
from dexter.ai.messages import Message, ToolResultMessage
from dexter.system.jsontext import JsonObject
from dexter.system.text import well_formed


class Sight(Struct, frozen=True):
    """A file as the model last saw it."""

    digest: str
    unseen_from: int | None = None
    """The first line that it has not been shown."""


class SeenFiles:
    """What the model knows of files. Results carry it, so it survives a resume."""

    def __init__(self, history: Iterable[Message] = ()) -> None:
        self._sights: dict[str, Sight] = {}
        self._inherited: dict[str, Sight] = {}
        self._program: tuple[str, SeenFiles] | None = None
        self._reply: object = None
        self._before_reads: dict[str, Sight | None] = {}
        """Of the files that the last `_reply` read, what was known as it was written."""
        for message in history:
            details = message.details if isinstance(message, ToolResultMessage) else None
            if isinstance(details, dict) and "sha256" in details:
                sight = Sight(details["sha256"], details.get("unseenFrom"))
                self._sights[str(details.get("path"))] = sight

    def by(self, context: ToolContext) -> "SeenFiles":
        """A program knows what the model does, but the model does not see what a program reads."""
        if not context.for_program:
            if context._reply is None or context._reply is not self._reply:
                self._reply, self._before_reads = context._reply, {}
            return self
        if not self._program or self._program[0] != context.call_id:
            self._program = context.call_id, SeenFiles()
            self._program[1]._inherited = self._sights
        return self._program[1]

    def note(self, real: str, sight: Sight) -> JsonObject:
        """Returns the `details` for the tool's result."""
        self._sights[key := well_formed(real)] = sight
        rest = {"unseenFrom": sight.unseen_from} if sight.unseen_from else {}
        return {"path": key, "sha256": sight.digest, **rest}

    def note_page(self, real: str, digest: str, first: int, following: int | None) -> JsonObject:
        """Pages add up from the top of the file. None follows the last."""
        known = self.current(real, digest)
        if self._reply is not None:
            self._before_reads.setdefault(well_formed(real), known)
        unseen = known.unseen_from if known else 1
        if unseen and first <= unseen:
            unseen = following and max(unseen, following)
        return self.note(real, Sight(digest, unseen))

    def current(self, real: str, digest: str) -> Sight | None:
        sights = (self._sights.get(key := well_formed(real)), self._inherited.get(key))
        return next((sight for sight in sights if sight and sight.digest == digest), None)

    def objection(self, real: str, digest: str) -> str | None:
        """Why replacing the file would lose what the model has not seen, and what to do."""
        key, sight = well_formed(real), self.current(real, digest)
        if not sight:
            ever = key in self._sights or key in self._inherited
            why = "changed since you read it" if ever else "exists and you have not read it"
            return f"{why}. Read it first."
        if sight.unseen_from:
            return (
                f"has lines that you have not read. Use edit, or read offset={sight.unseen_from}."
            )
        earlier = self._before_reads.get(key, sight)
        if not earlier or earlier.unseen_from:
            return "was read in this same reply. Look at what it holds, then edit or write it."
        return None
