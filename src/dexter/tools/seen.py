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
    """The first line that it has not been shown whole."""
    ahead: tuple[tuple[int, int | None], ...] = ()
    """Pages further down: the first line of each, and the one after it."""

    def with_page(self, first: int, following: int | None) -> "Sight":
        unseen, ahead = self.unseen_from, []
        for start, end in sorted({*self.ahead, (first, following)}, key=lambda page: page[0]):
            if unseen and start <= unseen:
                unseen = end and max(unseen, end)
            elif unseen:
                ahead.append((start, end))
        return Sight(self.digest, unseen, tuple(ahead))

    def edited(self, digest: str, first: int, last: int, added: int) -> "Sight":
        """After a change from the line `first` to `last`, which moved those below by `added`."""
        unseen = self.unseen_from
        return Sight(digest, unseen and (unseen + added if last < unseen else min(unseen, first)))


class SeenFiles:
    """What the model knows of files. Results carry it, so it survives a resume."""

    def __init__(self, history: Iterable[Message] = (), model: "SeenFiles | None" = None) -> None:
        """With `model`, this is what one of its programs knows."""
        self._sights: dict[str, Sight] = {}
        self._model = model
        self._program: SeenFiles | None = None
        self._reply: object = None
        self._call = ""
        self._just_read: dict[str, str] = {}
        """Files not known whole when `_reply` was written, and the last call to read each."""
        for message in history:
            details = message.details if isinstance(message, ToolResultMessage) else None
            if isinstance(details, dict) and "sha256" in details:
                sight = Sight(details["sha256"], details.get("unseenFrom"))
                self._sights[str(details.get("path"))] = sight

    def by(self, context: ToolContext) -> "SeenFiles":
        """A program knows what the model does, but the model does not see what a program reads."""
        if context._reply is not self._reply:
            self._reply, self._just_read = context._reply, {}
        self._call = context.call_id
        if not context.for_program:
            return self
        if not self._program or self._program._call != context.call_id:
            self._program = SeenFiles(model=self)
            self._program._call = context.call_id
        return self._program

    def note(self, real: str, sight: Sight) -> JsonObject:
        """Returns the `details` for the tool's result."""
        self._sights[key := well_formed(real)] = sight
        rest = {"unseenFrom": sight.unseen_from} if sight.unseen_from else {}
        return {"path": key, "sha256": sight.digest, **rest}

    def note_page(self, real: str, digest: str, first: int, following: int | None) -> JsonObject:
        """No line follows the last page."""
        known = self.current(real, digest) or Sight(digest, unseen_from=1)
        if (key := well_formed(real)) in self._just_read or known.unseen_from:
            self._just_read[key] = self._call
        return self.note(real, known.with_page(first, following))

    def current(self, real: str, digest: str) -> Sight | None:
        if (sight := self._sights.get(well_formed(real))) and sight.digest == digest:
            return sight
        return self._model.current(real, digest) if self._model else None

    def objection(self, real: str, digest: str) -> str | None:
        """Why replacing the file would lose what the model has not seen, and what to do."""
        key, sight = well_formed(real), self.current(real, digest)
        if key not in self._sights and self._model:
            return self._model.objection(real, digest)
        if key not in self._sights:
            return "exists and you have not read it. Read it first."
        if not sight:
            return "changed since you read it. Read it first."
        if line := sight.unseen_from:
            return (
                f"has text that you have not read, from line {line}. Use edit, or read the rest. "
                "To discard it, delete the file first."
            )
        if self._just_read.get(key, self._call) != self._call:
            return "was read in this same reply. Look at what it holds, then edit or write it."
        return None
