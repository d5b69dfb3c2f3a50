"""The parts of settings.json for subagents, worktrees, web search, build and keepalive."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from dexter.guard.limits import Limits

MAX_TASKS_A_CALL = 64
DEFAULT_WORKERS_PER_HOUR = 6
Dollars = Annotated[float, Meta(gt=0, lt=1e15)]
Count = Annotated[int, Meta(gt=0, lt=10**15)]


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


class SearchSettings(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    service: Literal["brave", "searxng", "tavily"] | None = None
    """The service that `web_search` asks."""
    base_url: str = ""
    """The service's address. SearXNG needs it, and the others have their own."""
    api_key: str = ""
    """The service's key: a literal, a `$VARIABLE` or a `!command`."""


Stage = Literal[
    "clarify",
    "constitution",
    "manifest_extraction",
    "gap_analysis",
    "specify",
    "plan",
    "tasks",
    "implement",
    "verify",
    "learnings",
]


class BuildSettings(Struct, frozen=True, rename="camel"):
    models: dict[Stage, str] = {}
    """A model for each stage, by the stage's name, as `provider/id[:thinking]`."""


class RollingCaps(Struct, frozen=True, kw_only=True, rename="camel"):
    """They hold for a repository, across runs. None means no cap."""

    max_workers_per_hour: Count = DEFAULT_WORKERS_PER_HOUR
    """The most workers that start in any hour. A retry is a worker."""
    max_cost_per_hour: Dollars | None = None
    """The most US dollars spent in any hour, across the repository's runs."""
    max_cost_per_day: Dollars | None = None
    """The most US dollars spent in any 24 hours, across the repository's runs."""
    max_tokens_per_hour: Count | None = None
    """The most tokens used in any hour, across the repository's runs."""
    max_tokens_per_day: Count | None = None
    """The most tokens used in any 24 hours, across the repository's runs."""


class KeepaliveSettings(RollingCaps, frozen=True, kw_only=True):
    """Each field has a flag of its name."""

    check: str | None = None
    """A shell command that must pass for every item."""
    heal_retries: Annotated[int, Meta(ge=0)] = 0
    """Further attempts at an item that has failed."""
    max_item_cost: Dollars | None = None
    """The most US dollars for one item, with its retries."""
    max_item_tokens: Count | None = None
    """The most tokens for one item, with its retries."""
    notify: str | None = None
    """A shell command that runs when an item is done or blocked, and at a cap."""
