"""What a tool is."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from dexter.ai.messages import Image
from dexter.guard.effects import Effect
from dexter.system.errors import ToolError as ToolError
from dexter.system.jsontext import JsonObject


class ToolOutput(Struct, frozen=True):
    text: str
    images: tuple[Image, ...] = ()
    details: Any = None
    """JSON data for front ends and extensions. The model does not see it."""
    is_error: bool = False
    waited: bool = False
    """The call waited on something still running, so repeating it is not a loop."""
    final: bool = False
    """The run ends with this call, and `details` is its output."""
    parts: int | None = None
    """The text holds this many results. Each may take `max_bytes`, in any number of lines, within
    `room_bytes`."""
    capped: bool = False
    """A cap cut the call short, though the run goes on. A `ToolError` that is raised in place of a
    `LimitReached` says the same."""


class Update(Protocol):
    def __call__(self, text: str, details: Any = None, /) -> None: ...


class Caller(Protocol):
    async def __call__(
        self, name: str, arguments: JsonObject, /, *, program: Update | None = None
    ) -> ToolOutput:
        """With `program`, the output is for code to work on, and that hears the call's updates."""


class ToolContext(Struct, frozen=True):
    """What a running tool can use."""

    cwd: Path
    call_id: str
    max_bytes: int
    """Text beyond this is moved to a file. A tool that can page should stay within it."""
    update: Update
    """Report the output so far, and `details` as in `ToolOutput`. If the call is interrupted, the
    last report is its result."""
    call: Caller
    """Call another tool by name, through the same hooks and caps."""
    tools: "tuple[Tool, ...]"
    """Every enabled tool. MCP's are among them once they were searched for or called."""
    read_only: bool = False
    """A hook has allowed this call only to read, as in plan mode."""
    room_bytes: int = 0
    """What the model's window can spare for an output of several `parts`."""
    for_program: bool = False
    """The output goes to a codemode program, and the model does not see it."""


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: type[Struct] | JsonObject
    """A msgspec struct, of which `run` gets an instance, or a JSON schema, and it gets a dict."""
    run: Callable[[Any, ToolContext], Awaitable[ToolOutput | str]]
    read_only: bool = False
    """It changes nothing, so it may run beside others of its kind."""
    listed: bool = False
    """It is described in every request. Other tools are found with `tool_search`."""
    prepare: Callable[[JsonObject], JsonObject] | None = None
    """Rewrites the arguments before they are checked, to accept another form."""
    effects: Callable[[Any, Path], Iterable[Effect]] | None = None
    """From the arguments and the working directory, all that a call will do. Without it, a tool
    that is not `read_only` counts as one that may change anything."""
    _guide: str = ""
    """What its source says of all its tools. A search shows it once."""


ToolSource = Callable[[], Awaitable[Sequence[Tool]]]
"""Gives its tools as they are now. It is asked before each search and each call, so it keeps them
at hand, and it reports its own troubles instead of raising."""


def no_effects(arguments: object, cwd: Path) -> Iterable[Effect]:
    """For a tool that touches nothing of the user's, or does so only through other tools."""
    return ()
