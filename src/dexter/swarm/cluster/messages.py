"""All that passes through Temporal. Tasks, code and whatever is large go by git."""

from typing import Literal

from msgspec import Struct

from dexter.agent.events import Status
from dexter.guard.lease import Amount
from dexter.guard.spend import Spend

TASK_QUEUE = "dexter-v1"
"""It carries the version of these messages and of the workflows' steps."""
RUN_WORKFLOW, TASK_WORKFLOW, ATTEMPT_ACTIVITY = "DexterRun", "DexterTask", "DexterAttempt"
AUDIT_ACTIVITY = "DexterAudit"
ENDED, FUND, LEASE, PRESENT, STANDING, TETHER = (
    "ended", "fund", "lease", "present", "standing", "tether",
)  # fmt: skip
"""The names of a run's signals, updates, query and memo."""
HEARTBEAT_SECONDS = 2
SILENCE_SECONDS = 12
"""After this long without a heartbeat, a worker counts as dead."""
TETHER_SECONDS = 60
"""After this long without a word from its client, a tethered run stops."""
MAX_ATTEMPTS = 8
MAX_INLINE_BYTES = 32 * 1024
MAX_ERROR_CHARS = 500

Halt = Literal["stopped", "time", "untethered", "cap"]
"""Why a run starts nothing more. Only at `cap` do the tasks under way go on."""


class Shipment(Struct, frozen=True):
    """Where a run's tasks and code are."""

    run: str
    """Its workflow's id, and the folder of its refs."""
    url: str
    """Of the git remote, without credentials."""
    commit: str


class Plan(Struct, frozen=True):
    shipment: Shipment
    count: int
    """The tasks are numbered from 0, as the shipment lists them."""
    concurrency: int
    funds: Amount | None
    """What may be leased so far, as `Amount.cap` gives it. None if there is no cap."""
    tethered: bool = False
    """Its client adds funds as they are needed, and the run stops if that client goes."""
    seconds: float | None = None
    funded_later: bool = False
    """Its funds follow its start, so that one that never started is known to have spent none."""


class Job(Struct, frozen=True):
    """One attempt at a task."""

    shipment: Shipment
    number: int
    attempt: int
    """From 1."""
    leased: bool
    """It may spend only what it has leased."""


class Parcel(Struct, frozen=True):
    """An attempt's result, transcripts and ledger, and its changes. See `parcels.py`."""

    inline: bytes = b""
    """Sealed."""
    commit: str = ""
    """On the remote, if there are changes or too much to go inline."""


class Pulse(Struct, frozen=True, omit_defaults=True):
    """An attempt's heartbeat. The last one of a dead worker stays in the history."""

    worker: str = ""
    activity: str = ""
    """What it is doing, in a line that is sealed."""
    waiting: str = ""
    model: str | None = None
    spend: Spend = Spend()
    charged: Amount = Amount()


class Outcome(Struct, frozen=True, omit_defaults=True):
    """How an attempt ended, as a worker says it; or a task, as the client hears it."""

    number: int
    status: Status
    error: str = ""
    """Why, if there is no parcel."""
    parcel: Parcel | None = None
    spend: Spend = Spend()
    """Of the attempts that could report it."""
    charged: Amount = Amount()
    """What counts against the cap for those."""
    lost: Amount = Amount()
    """The leases of workers that died, or with no cap what they last reported."""
    attempts: int = 1
    """0 if the run halted before any began."""
    handed_back: bool = False
    """The worker asks that another one start the task afresh."""
    exhausted: bool = False
    """The run's cap stopped it, so no other task is to start."""


class Ending(Struct, frozen=True):
    """What a run hears after each attempt. An inline parcel stays in the task's own history."""

    outcome: Outcome
    attempt: int
    reported: bool
    """If not, its whole lease counts as spent."""
    last: bool


class Ask(Struct, frozen=True):
    """For an attempt's lease. Each amount is a total for the attempt, never an increase."""

    number: int
    attempt: int
    serial: int
    """Higher than that of any earlier ask, so that a late copy changes nothing."""
    spent: Amount
    """What is charged for good."""
    kept: Amount
    """That, and what is reserved. The rest of the lease is given back."""
    least: Amount
    most: Amount


class Grant(Struct, frozen=True):
    number: int
    lease: Amount
    """From `least` to `most`, or else `kept`: then ask again later, if `least` fits `ceiling`."""
    ceiling: Amount
    """The most that the attempt can ever have."""
    revoked: bool = False
    """The attempt was given up, or the run is over. It must end."""


class Funding(Struct, frozen=True):
    serial: int
    total: Amount
    final: bool
    """No more will come."""


class Standing(Struct, frozen=True, omit_defaults=True):
    """Of a run. It is the workflow's memo, which can be read without a worker."""

    halt: Halt | None = None
    until: float | None = None
    """When its time or its tether ends, in epoch seconds by the server's clock."""
    funds: Amount = Amount()
    charged: Amount = Amount()
    """With all open leases, so no more than this has been spent. Nothing if there is no cap."""
    spent: Amount = Amount()
    """The part of that which will never be given back."""
    needed: Amount | None = None
    """If attempts wait for funds that may still come: the total that lets one of them go on."""
    wanted: Amount | None = None
    """And the total that gives them all that they ask for."""


class Opened(Struct, frozen=True):
    """A task is in the queue, or with a worker."""

    number: int


def task_id(run: str, number: int) -> str:
    return f"{run}/{number}"


def unheard(number: int, why: str) -> Ending:
    """For a task that ended without a word. It stands for whichever attempt was under way."""
    return Ending(Outcome(number, "failed", why), MAX_ATTEMPTS + 1, reported=False, last=True)
