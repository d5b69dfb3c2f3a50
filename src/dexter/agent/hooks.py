"""Points at which an extension can change the flow.

A handler takes one of these and returns None to let it pass, or `hook.replace(...)` to change it.
Handlers run in the order of registration, each on the result of the last.
"""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, Literal, Self, TypeVar

import msgspec
from msgspec import Struct, structs

from dexter.ai.messages import Image, Message
from dexter.system import debuglog
from dexter.system.jsontext import JsonObject


class Hook(Struct, frozen=True):
    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. Raises if a value has the wrong type."""
        return msgspec.convert(structs.asdict(structs.replace(self, **changes)), type(self))


class SessionStart(Hook, frozen=True):
    resumed: bool


class SessionShutdown(Hook, frozen=True):
    pass


class Input(Hook, frozen=True):
    """The user's text, before it becomes a prompt."""

    text: str
    handled: bool = False
    """Set it to keep the text from the model."""


class BeforeAgentStart(Hook, frozen=True):
    prompt: str
    system_prompt: str
    """A change is recorded in the session. Keep it the same each time, or the cache is lost."""
    message: str | None = None
    """Hidden text to add after the user's."""


class BeforeAgentEnd(Hook, frozen=True):
    """The model has given its answer, and the run is about to end."""

    answer: str
    follow_up: str | None = None
    """Set it to go on with this prompt."""
    message: str | None = None
    """Goes to the model after `follow_up`, unseen by the user."""


class Context(Hook, frozen=True):
    """The messages of one request. A change is not recorded."""

    messages: list[Message]


class BeforeProviderRequest(Hook, frozen=True):
    """The request's body. The ledger sets its output limit afterwards."""

    payload: JsonObject


class ToolCall(Hook, frozen=True):
    """A call that is about to run. A handler that raises blocks it."""

    call_id: str
    name: str
    arguments: JsonObject
    blocked: str | None = None
    """Set it to the reason that the model is given."""
    read_only: bool = False
    """Set it to judge this call as `--permissions read-only` would."""


class ToolResult(Hook, frozen=True):
    call_id: str
    name: str
    arguments: JsonObject
    text: str
    images: tuple[Image, ...]
    is_error: bool


class BeforeCompact(Hook, frozen=True):
    """Old messages are about to be summarised."""

    messages: list[Message]
    summary: str | None = None
    """Set it to use your own."""
    message: str | None = None
    """Goes with this summary, word for word."""


# The next three are for pi's extensions, and no part of the public API.


class ModelChosen(Hook, frozen=True):
    pass


class BeforeLeaving(Hook, frozen=True):
    """The user wants another session."""

    reason: Literal["new", "resume", "fork"]
    target: str | None = None
    """The file to resume, or the last entry that a fork keeps."""
    cancelled: bool = False


class UserShell(Hook, frozen=True):
    """A `!command` is about to run."""

    command: str
    shared: bool
    output: str | None = None
    """Set it if you have run the command yourself."""
    code: int | None = None


H = TypeVar("H", bound=Hook)
Handler = Callable[[H], H | Awaitable[H | None] | None]


class Hooks:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self.handlers: dict[type[Hook], list[tuple[str, Handler[Any]]]] = {}
        """Each with the name of its extension."""

    def __contains__(self, kind: type[Hook]) -> bool:
        return kind in self.handlers

    async def run(self, hook: H) -> H:
        for owner, handler in self.handlers.get(type(hook), ()):
            try:
                result = handler(hook)
                if inspect.isawaitable(result):
                    result = await result
                if result is not None and not isinstance(result, type(hook)):
                    raise TypeError("a handler must return None or hook.replace(...)")
                hook = result or hook
            except (Exception, SystemExit) as error:
                fault = f"The extension {owner} failed in {type(hook).__name__}"
                self._warn(fault := f"{fault}: {debuglog.record(error)}")
                if isinstance(hook, ToolCall):
                    return hook.replace(blocked=fault)
            if isinstance(hook, ToolCall) and hook.blocked is not None:
                break
        return hook
