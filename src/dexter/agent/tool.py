"""What a tool is."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from dexter.ai.messages import Image
from dexter.guard.effects import Effect
from dexter.system.errors import ToolError as ToolError
from dexter.system.jsontext import JsonObject


class _OutputKeywords(Struct, frozen=True, kw_only=True):
    images: tuple[Image, ...] = ()
    details: Any = None
    """JSON data for front ends and extensions. The model does not see it."""
    is_error: bool = False
    _waited: bool = False
    """The call waited on something still running, so repeating it is not a loop."""
    _final: bool = False
    """The run ends with this call, and `details` is its output."""
    _parts: int | None = None
    """The text holds this many results. Each may take `max_bytes`, in any number of lines, within
    `_room_bytes`."""
    _capped: bool = False
    """A cap cut the call short, though the run goes on. A `ToolError` that is raised in place of a
    `LimitReached` says the same."""


class ToolOutput(_OutputKeywords, frozen=True):
    text: str


class Update(Protocol):
    def __call__(self, text: str, details: Any = None, /) -> None: ...


class ToolContext(Struct, frozen=True, kw_only=True):
    """What a running tool can use."""

    cwd: Path
    call_id: str
    max_bytes: int
    """Text beyond this is moved to a file. A tool that can page should stay within it."""
    update: Update
    """Report the output so far, and `details` as in `ToolOutput`. If the call is interrupted, the
    last report is its result."""
    for_program: bool
    """The output goes to a codemode program, and the model does not see it."""
    _call: Callable[[str, JsonObject, Update | None], Awaitable[ToolOutput]]
    """With an `Update`, the output is for a program, and that hears the call's updates."""
    _read_only: bool
    """A hook has allowed this call only to read, as in plan mode."""
    _room_bytes: int
    """What the model's window can spare for an output of several `_parts`."""
    _reply: object
    """The same for calls that the model made together, none knowing another's result."""

    async def call(self, name: str, arguments: JsonObject) -> ToolOutput:
        """Call another tool by name, through the same hooks and caps."""
        return await self._call(name, arguments, None)


class _ToolKeywords(Struct, frozen=True, kw_only=True):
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


class Tool(_ToolKeywords, frozen=True):
    name: str
    description: str
    parameters: type[Struct] | JsonObject
    """A msgspec struct, of which `run` gets an instance, or a JSON schema, and it gets a dict."""
    run: Callable[[Any, ToolContext], Awaitable[ToolOutput | str]]


ToolSource = Callable[[], Awaitable[Sequence[Tool]]]
"""Gives its tools as they are now. It is asked before each search and each call, so it keeps them
at hand, and it reports its own troubles instead of raising."""


def no_effects(arguments: object, cwd: Path) -> Iterable[Effect]:
    """For a tool that touches nothing of the user's, or does so only through other tools."""
    return ()
