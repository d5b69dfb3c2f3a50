"""What a trail amounts to, and what its process is doing at this moment."""

from msgspec import Struct, json
from msgspec.structs import replace

from dexter.autonomy.trail.entries import (
    VERSION,
    AgentEnded,
    Answered,
    Asked,
    Closed,
    Entry,
    Opened,
    Placed,
    Recorded,
)
from dexter.autonomy.trail.folder import Part, folder_of
from dexter.guard.spend import Spend
from dexter.system import pids


class Summary(Struct, frozen=True, kw_only=True, rename="camel"):
    id: str
    """Ids sort by the time of the start."""
    opened: Opened
    placed: Placed | None = None
    closed: Closed | None = None
    questions: tuple[Asked, ...] = ()
    """Those without an answer. They wait only while it is `running`."""
    usage: Spend = Spend()
    """Of this process's agents that have ended."""
    records: int = 0

    @property
    def running(self) -> bool:
        """If it is neither this nor closed, it was killed. So one that has closed since this was
        read still counts as running."""
        if self.closed:
            return False
        return pids.birth(self.opened.pid) == self.opened.birth or self._has_closed_since()

    def _has_closed_since(self) -> bool:
        try:
            stored = (folder_of(self.id) / Part.SUMMARY).read_bytes()
            return json.decode(stored, type=Summary).closed is not None
        except (OSError, ValueError, RecursionError):
            return False

    @property
    def run(self) -> str | None:
        return self.placed.run if self.placed else None

    def after(self, entry: Entry) -> "Summary":
        """Itself, if the entry changes nothing."""
        match entry:
            case Placed():
                return replace(self, placed=entry)
            case AgentEnded():
                return replace(self, usage=self.usage + entry.usage)
            case Recorded():
                return replace(self, records=self.records + 1)
            case Asked():
                return replace(self, questions=(*self.questions, entry))
            case Answered():
                left = tuple(q for q in self.questions if q.question != entry.question)
                return replace(self, questions=left)
            case Closed():
                return replace(self, closed=entry, questions=())
            case _:
                return self


class AgentNow(Struct, frozen=True, kw_only=True, rename="camel"):
    agent: int
    activity: str = ""
    """In a line, such as `thinking` or the call that it makes."""
    writing: str = ""
    """The end of the reply that is streaming, which its transcript does not have yet."""
    waiting: str = ""
    """Why, while it waits for its provider."""
    usage: Spend = Spend()


class CheckNow(Struct, frozen=True, kw_only=True, rename="camel"):
    check: int
    output: str = ""
    """Its end so far."""


class Now(Struct, frozen=True, kw_only=True, rename="camel"):
    version: int = VERSION
    agents: tuple[AgentNow, ...] = ()
    checks: tuple[CheckNow, ...] = ()
