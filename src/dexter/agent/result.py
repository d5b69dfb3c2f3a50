"""How a run ended."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from dexter.agent.brake import Aborted
from dexter.agent.events import Status
from dexter.ai.failures import Fault, ModelError
from dexter.guard.spend import Spend
from dexter.system.errors import LimitReached


class Result(Struct, frozen=True, kw_only=True):
    status: Status
    """`done` means that the model finished, not that its work is right."""
    answer: str = ""
    """The model's last words, also when it did not finish."""
    output: Any = None
    """The submitted value, when there is an output schema."""
    error: str | None = None
    """Why the status is not `done`."""
    usage: Spend = Spend()
    """As `Session.usage`, when the run ended."""
    transcript: Path | None = None
    model: str | None = None
    """`provider/id`."""
    duration_ms: int = 0
    """Of a task. A prompt in an open session has none."""
    branch: str | None = None
    """Where the work of an isolated task is, if it changed anything."""
    notes: tuple[str, ...] = ()
    """Sentences on what its worktree lacked, or on work that is not on its branch."""
    provider_failed: bool = False
    """The cause lies with the model's provider, such as an outage, a bad key or no credit."""


def ended_by(error: Exception) -> Result:
    if isinstance(error, Aborted):
        return Result(status="aborted", error=str(error))
    if isinstance(error, LimitReached):
        return Result(status="limit", error=str(error))
    theirs = isinstance(error, ModelError) and error.fault in (Fault.TRANSIENT, Fault.FATAL)
    return Result(status="failed", error=str(error), provider_failed=theirs)
