"""What a parent and its child say to each other."""

from typing import Any, Literal

from msgspec import Struct, convert, structs

from dexter.agent.result import Result
from dexter.guard.limits import Limits
from dexter.runtime.lineage import Lineage
from dexter.swarm.batch import Progress
from dexter.swarm.task import Task


class Assignment(Struct, frozen=True, tag="assignment"):
    fields: dict[str, Any]
    """Those of a `Task` whose role has been applied."""
    lineage: Lineage
    branch: str | None
    environment: dict[str, str]
    interactive: bool
    watched: bool
    attended: bool = False
    """It may ask for approvals, though not `interactive`."""

    @property
    def task(self) -> Task:
        fields: dict[str, Any] = {**self.fields, "limits": convert(self.fields["limits"], Limits)}
        return Task(**fields)


def fields_of(task: Task) -> dict[str, Any]:
    """Extensions that are functions cannot travel."""
    named = [source for source in task.extensions if not callable(source)]
    return structs.asdict(task) | {"extensions": named, "flags": dict(task.flags)}


class Answer(Struct, frozen=True, tag="answer"):
    id: int
    value: str | bool | None


class Stop(Struct, frozen=True, tag="stop"):
    pass


class Hello(Struct, frozen=True, tag="hello"):
    pid: int
    """0 if it has no process of its own."""


class Warned(Struct, frozen=True, tag="warned"):
    message: str


class Question(Struct, frozen=True, tag="question"):
    id: int
    kind: Literal["select", "confirm", "input", "secret"]
    title: str
    details: tuple[str, ...]
    """The options, or the message, or the default."""


class Withdrawn(Struct, frozen=True, tag="withdrawn"):
    """The question no longer needs an answer."""

    id: int


class Settled(Struct, frozen=True, tag="settled"):
    result: Result
    exhausted: str | None = None
    """The account whose cap stopped it."""


Down = Assignment | Answer | Stop
Up = Hello | Progress | Warned | Question | Withdrawn | Settled
