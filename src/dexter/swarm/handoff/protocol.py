"""What passes over the socket. The sender of a request is not trusted."""

from typing import Annotated

from msgspec import Meta, Struct

from dexter.agent.result import Result
from dexter.guard.limits import Limits
from dexter.swarm.batch import MAX_TASKS, Progress
from dexter.swarm.order import Order


class Request(Struct, frozen=True):
    token: str
    orders: Annotated[list[Order], Meta(max_length=MAX_TASKS)]
    concurrency: Annotated[int, Meta(ge=1)]
    limits: Limits


class Update(Struct, frozen=True, tag="update"):
    index: int
    progress: Progress
    result: Result | None
    started: bool
    branch: str | None


class Refused(Struct, frozen=True, tag="refused"):
    why: str
