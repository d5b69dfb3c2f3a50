"""The part of settings.json that is about child agents."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from dexter.guard.limits import Limits

MAX_TASKS_A_CALL = 64


class SubagentSettings(Struct, frozen=True, rename="camel"):
    max_parallel_tasks: Annotated[int, Meta(ge=1, le=MAX_TASKS_A_CALL)] = 8
    concurrency: Annotated[int, Meta(ge=1)] = 8
    max_depth: Annotated[int, Meta(ge=0)] = 1
    max_agents: Annotated[int, Meta(ge=0)] = 128
    timeout_seconds: Annotated[float, Meta(gt=0)] = 3600
    tmux: Literal["auto", "off"] = "auto"
    unmetered_lanes: bool = False

    def bounded(self, limits: Limits) -> Limits:
        """With the caps on agents that they leave open."""
        depth, agents = limits.max_depth, limits.max_agents
        return replace(
            limits,
            max_depth=self.max_depth if depth is None else depth,
            max_agents=self.max_agents if agents is None else agents,
        )


class WorktreeSettings(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    setup: str = ""
    copy: tuple[str, ...] = ()
    """Paths or patterns, relative to the checkout."""
    setup_timeout_seconds: Annotated[float, Meta(gt=0)] = 600

    def __post_init__(self) -> None:
        for name in self.copy:
            names = name.split("/")
            if not names[0] or name[0] == "~" or ".." in names or "\0" in name:
                raise ValueError(f"{name!r} is not a path inside the checkout")
        if "\0" in self.setup:
            raise ValueError("the set-up command holds a NUL character")
