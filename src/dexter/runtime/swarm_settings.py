"""The part of settings.json that is about child agents."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from dexter.guard.limits import Limits

MAX_TASKS_A_CALL = 64


class SubagentSettings(Struct, frozen=True, rename="camel"):
    max_parallel_tasks: Annotated[int, Meta(ge=1, le=MAX_TASKS_A_CALL)] = 8
    """The most tasks in one call of `subagent`, up to 64."""
    concurrency: Annotated[int, Meta(ge=1)] = 8
    """The most children of one agent, or tasks of a fanout, at work at once."""
    max_depth: Annotated[int, Meta(ge=0)] = 1
    """Levels of subagents, as `--max-depth`. 0 allows none."""
    max_agents: Annotated[int, Meta(ge=0)] = 128
    """The most subagents in one run, as `--max-agents`."""
    timeout_seconds: Annotated[float, Meta(gt=0)] = 3600
    """The longest that one task may take."""
    tmux: Literal["auto", "off"] = "auto"
    """Whether tasks at work are shown in tmux panes where that is possible."""
    unmetered_lanes: bool = False
    """Whether Claude Code and Codex may take tasks under a cap on spend, which they can overrun."""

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
    """A shell command that runs at the root of each new worktree, after the copying."""
    copy: tuple[str, ...] = ()
    """Files, folders or patterns to copy from the checkout into each new worktree."""
    setup_timeout_seconds: Annotated[float, Meta(gt=0)] = 600
    """The longest that the set-up command may take."""

    def __post_init__(self) -> None:
        for name in self.copy:
            names = name.split("/")
            if not names[0] or name[0] == "~" or ".." in names or "\0" in name:
                raise ValueError(f"{name!r} is not a path inside the checkout")
        if "\0" in self.setup:
            raise ValueError("the set-up command holds a NUL character")
