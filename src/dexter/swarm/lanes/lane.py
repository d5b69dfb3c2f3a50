"""What we must know about another agent's command."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from dexter.ai.model import ThinkingLevel
from dexter.swarm.lanes.follower import Follower
from dexter.system.jsontext import JsonObject


class Access(Struct, frozen=True):
    """What a lane may do."""

    mode: Literal["read-only", "auto", "unrestricted"]
    tools: tuple[str, ...]
    """By our names."""
    commands: tuple[str, ...]
    """The patterns of the user's `allow` rules for the shell."""


class Launch(Struct, frozen=True, kw_only=True):
    """A task, in the terms that a command line needs."""

    access: Access
    model: str | None
    thinking: ThinkingLevel | None
    system_prompt: str | None
    appended: str
    """What is added to the lane's system prompt."""
    context_files: bool
    schema: JsonObject | None
    """Always that of an object."""
    save: bool
    max_turns: int | None
    dollars: float
    """What the cost caps leave. Infinite without one."""
    file: Callable[[str], str]
    """Gives the path of a file that holds this text until the lane has ended."""


class Lane(Struct, frozen=True, kw_only=True):
    package: str
    """On npm."""
    arguments: Callable[[Launch], list[str]]
    """With them it reads its prompt from stdin and writes JSON lines."""
    reader: Callable[[Follower], Callable[[JsonObject], None]]
    provider: str | None
    """Our name for the one provider that it serves. None if it serves them all."""
    variables: tuple[str, ...] = ()
    """The starts of the names of that provider's variables."""
    environment: dict[str, str] = {}
    prompt_prefix: str = ""
    own_tokens: int
    """About the size of its system prompt and tools, for estimates."""
    takes_schema: bool = True
    reads_instructions: bool = True
    """Whether it finds the project's AGENTS.md or CLAUDE.md by itself."""
    guards_writes: bool = True
    """Whether it has a mode between reading and doing anything."""
    only_shell: bool = False
    """It does everything through a shell, which it confines when it may only read."""
