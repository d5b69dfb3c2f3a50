"""The ledger's records, and what they add up to."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from dexter.ai.messages import Usage
from dexter.system import pids
from dexter.system.documents import refuse_later

LEDGER_VERSION = 1
_WIDENING_MS = 20_000
_ENOUGH_DOUBLINGS = 16
_YEAR_9000_MS = 221_845_392_000_000
WARMING = "warm"
"""The purpose of a request that only refreshes a cache entry."""

_Time = Annotated[int, Meta(ge=0, lt=_YEAR_9000_MS)]
"""Epoch milliseconds."""


class Spend(Struct, frozen=True, rename="camel"):
    """What some requests used."""

    requests: int = 0
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    known_cost: float = 0
    """US dollars, for the requests whose price is known."""
    unpriced: int = 0
    """Requests whose price is unknown."""
    estimated: int = 0
    """Requests for which the server reported no full usage."""

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    @property
    def cost(self) -> float | None:
        """US dollars, or None if any price is unknown."""
        return None if self.unpriced else self.known_cost

    def __add__(self, other: "Spend") -> "Spend":
        mine, theirs = msgspec.structs.astuple(self), msgspec.structs.astuple(other)
        return Spend(*(a + b for a, b in zip(mine, theirs, strict=True)))

    def __sub__(self, other: "Spend") -> "Spend":
        return self + Spend(*(-count for count in msgspec.structs.astuple(other)))


def as_spend(usage: Usage) -> Spend:
    counts = usage.input, usage.output, usage.cache_read, usage.cache_write
    return Spend(1, *counts, usage.cost.total, int(usage.cost.unknown), int(usage.estimated))


def cost_text(spend: Spend) -> str:
    known = f"{'~' if spend.estimated else ''}${spend.known_cost:.4f}"
    if not spend.unpriced:
        return known
    return "unknown" if spend.unpriced == spend.requests else f"{known} + unknown"


def cost_phrase(spend: Spend) -> str:
    """For a place where nothing else says that it is a cost."""
    return "cost unknown" if 0 < spend.unpriced == spend.requests else cost_text(spend)


class Miss(Struct, frozen=True):
    """Tokens that had been in a provider's cache and were paid for again."""

    cause: str
    tokens: int
    cost: float | None
    """US dollars beyond the price of reading them from the cache. None if that is unknown."""

    @property
    def spend(self) -> Spend:
        return Spend(1, self.tokens, known_cost=self.cost or 0, unpriced=int(self.cost is None))


class _Record(Struct, frozen=True, tag_field="type", rename="camel"):
    pass


class Opening(_Record, frozen=True, tag="ledger"):
    version: int
    project: str = ""


class Reservation(_Record, frozen=True, tag="reserve"):
    """The most that one request can use."""

    id: str
    time: _Time
    pid: int
    birth: str
    """With `pid`, names the process that must settle it."""
    model: str
    purpose: str
    input: int
    output: int
    input_rate: float | None
    """US dollars a token. None if the price is unknown."""
    output_rate: float | None
    account: str = ""
    """Which agent asks: a word and a slash for each level below the top."""
    lane: str = ""
    """The router's lane, if a router chose the model."""
    project: str = ""
    """Set where one ledger serves several. It then counts, and not that of the opening."""

    @property
    def abandoned(self) -> bool:
        return pids.birth(self.pid) != self.birth

    def cost(self, input: int, output: int) -> float:
        return input * (self.input_rate or 0) + output * (self.output_rate or 0)

    def in_full(self) -> Spend:
        cost = self.cost(self.input, self.output)
        unpriced = int(self.input_rate is None)
        return Spend(1, self.input, self.output, known_cost=cost, unpriced=unpriced, estimated=1)


class Settlement(_Record, frozen=True, tag="settle"):
    id: str
    spend: Spend
    """What the request used, or our best estimate."""
    charged_tokens: int
    """What counts against the caps: the same, but the upper bound in place of an estimate."""
    charged_cost: float


class Admitted(_Record, frozen=True, tag="agent"):
    """A model has started a subagent."""

    account: str
    depth: int


class Slowdown(_Record, frozen=True, tag="slow"):
    """A provider has refused a request as one too many."""

    provider: str
    until: int
    """Epoch milliseconds before which nobody asks it again."""
    width: int
    """How many requests it may then be serving at once."""

    def width_at(self, now: int) -> int:
        doublings = (now - self.until) // _WIDENING_MS
        return 0 if doublings < 0 else self.width << min(doublings, _ENOUGH_DOUBLINGS)


class Stall(_Record, frozen=True, tag="stall"):
    """An agent waits for room under a rolling cap."""

    account: str
    cap: str
    until: int
    """Epoch milliseconds."""


class Missed(_Record, frozen=True, tag="miss"):
    """It explains part of a settlement, and adds nothing to it."""

    time: _Time
    model: str
    account: str
    miss: Miss


class Leased(_Record, frozen=True, tag="lease"):
    """The part of the top account's caps that may be used, where other machines share them."""

    tokens: int
    cost: float
    most_tokens: int
    """What the others' charges leave of the cap, and so the most that can ever be leased."""
    most_cost: float
    answer: Literal["none", "full", "short"] = "none"
    """To the wants before it. After `short`, their agents do with less than they wanted."""


class Wanted(_Record, frozen=True, tag="want"):
    """An agent waits for a larger lease."""

    account: str
    least: tuple[int, float]
    """The tokens and dollars of its request, with the shortest reply that it would take."""
    most: tuple[int, float]


Record = Opening | Reservation | Settlement | Admitted | Slowdown | Stall | Missed | Leased | Wanted
_decoder = msgspec.json.Decoder(Record)


def parse_records(lines: Iterable[bytes], path: Path) -> Iterator[Record | None]:
    """None for a torn line: its request never left, or else its reservation still counts."""
    for line in lines:
        try:
            record: Record | None = _decoder.decode(line.strip(b"\0"))
        except (ValueError, RecursionError):
            record = None
        if record is None or isinstance(record, Opening):
            refuse_later(line.strip(b"\0"), path, LEDGER_VERSION)
        yield record
