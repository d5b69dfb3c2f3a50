"""The caps that a user can set."""

import math

from msgspec import Struct, structs

from dexter.system.errors import InputError


class Limits(Struct, frozen=True, kw_only=True):
    """Caps for one session and its subagents, from when it is opened. None means no cap."""

    max_cost: float | None = None
    """US dollars, at the model's listed prices."""
    max_tokens: int | None = None
    """Input and output together, cached input included."""
    max_turns: int | None = None
    """Replies of the model."""
    max_time: float | None = None
    """Seconds."""
    max_depth: int | None = None
    """Levels of subagents. None leaves it to the settings."""
    max_agents: int | None = None
    """Subagents in all. None leaves it to the settings."""

    def __post_init__(self) -> None:
        for name, value in structs.asdict(self).items():
            if value is not None and not 0 <= value < math.inf:
                raise InputError(f"--{name.replace('_', '-')} must be a number from 0 up.")


def caps_spend(limits: Limits) -> bool:
    return limits.max_cost is not None or limits.max_tokens is not None
