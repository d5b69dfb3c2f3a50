"""All that passes through Temporal. Prompts, code and whatever is large go by git."""

from msgspec import Struct

from dexter.agent.events import Status
from dexter.guard.lease import Amount
from dexter.guard.spend import Spend

TASK_QUEUE = "dexter-v1"
"""It carries the version of these messages and of the workflows' steps."""
RUN_WORKFLOW, TASK_WORKFLOW, ATTEMPT_ACTIVITY = "DexterRun", "DexterTask", "DexterAttempt"
HEARTBEAT_SECONDS = 2
SILENCE_SECONDS = 12
"""After this long without a heartbeat, a worker counts as dead."""
MAX_INLINE_BYTES = 32 * 1024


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
    """What may be leased so far. None if there is no cap."""
    tethered: bool = False
    """Its client adds funds as they are needed, and the run stops if that client goes."""
    seconds: float | None = None


class Job(Struct, frozen=True):
    """One attempt at a task."""

    shipment: Shipment
    number: int
    attempt: int
    leased: bool
    """It may spend only what it has leased."""


class Parcel(Struct, frozen=True):
    """An attempt's result, transcripts and ledger, and its changes. See `parcels.py`."""

    inline: bytes = b""
    commit: str = ""
    """On the remote, if there are changes or too much to go inline."""


class Outcome(Struct, frozen=True):
    """How a task ended. A run's history has one for each task that was started."""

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
