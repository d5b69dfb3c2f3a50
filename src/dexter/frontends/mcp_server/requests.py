"""What a caller can ask for. No field can lift a cap or a guard, and an unknown one is an error."""

from typing import Annotated

from msgspec import Meta, Struct

from dexter.swarm.fanout.entries import Entry

MAX_WAIT_SECONDS = 600
_Count = Annotated[int, Meta(ge=1)]


class Request(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    pass


class Start(Request, frozen=True):
    tasks: list[Entry]
    read_only: Annotated[bool, Meta(description="The tasks may change nothing")] = False
    concurrency: _Count | None = None
    max_cost: Annotated[float, Meta(gt=0, description="US dollars, for all tasks")] | None = None
    max_tokens: Annotated[_Count, Meta(description="For all tasks")] | None = None
    max_time: Annotated[float, Meta(gt=0, description="Seconds, for all tasks")] | None = None
    max_turns: Annotated[_Count, Meta(description="For each task")] | None = None


class Poll(Request, frozen=True):
    run: str
    wait: Annotated[float, Meta(ge=0, le=MAX_WAIT_SECONDS, description="Seconds")] = 30
    first: Annotated[_Count, Meta(description="The number of the first task to show")] = 1


class Cancel(Request, frozen=True):
    run: str
