"""One of pi's tools as one of ours."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from msgspec import Struct, convert

from dexter.agent import events
from dexter.agent.tool import Tool, ToolContext, ToolError, ToolOutput
from dexter.ai.messages import Image, text_of
from dexter.extensions.pi_bridge.link import ExtensionError
from dexter.extensions.pi_bridge.node import OfferedTool
from dexter.extensions.pi_bridge.services import Content
from dexter.guard.effects import Effect, Reads, Script, Writes
from dexter.system.jsontext import JsonObject
from dexter.tools.workspace import resolve

if TYPE_CHECKING:
    from dexter.extensions.pi_bridge.bridge import Bridge

_Effects = Callable[[JsonObject, Path], Iterable[Effect]]
_SHOWN = "dexterShown"
"""The field of `details` that holds what the tool's `renderResult` drew."""


def _paths(given: JsonObject, cwd: Path) -> list[Path]:
    """The tool may take its path as written, or as pi's own tools read it."""
    written = str(given.get("path") or ".")
    text = re.sub("[\xa0\u2000-\u200a\u202f\u205f\u3000]", " ", written).removeprefix("@")
    if text.startswith("file://"):
        text = unquote(urlsplit(text.replace("\\", "/")).path)
    elif text.partition("/")[0] == "~":
        text = os.path.expanduser(text)
    spellings = (written, os.path.normpath(cwd / text))
    return list(dict.fromkeys(resolve(cwd, one, may_be_new=True) for one in spellings))


def _each(*kinds: Callable[[Path], Effect]) -> _Effects:
    return lambda given, cwd: [kind(path) for kind in kinds for path in _paths(given, cwd)]


# One that takes the place of a tool of ours is judged as ours is, so that rules still hold.
_READERS: dict[str, _Effects] = {
    **dict.fromkeys(("read", "find", "ls"), _each(Reads)),
    "grep": _each(lambda path: Reads(path, below=True)),
}
_EFFECTS: dict[str, _Effects] = {
    **_READERS,
    "write": _each(Writes),
    "edit": _each(Reads, Writes),
    "bash": lambda given, cwd: [Script(str(given.get("command")))],
}


class _Returned(Struct, frozen=True, rename="camel"):
    content: Content = ()
    details: object = None
    is_error: bool = False
    terminate: bool = False
    shown: str | None = None


def as_ours(bridge: "Bridge", path: str, offered: OfferedTool) -> Tool:
    name = offered.name

    async def run(args: JsonObject, context: ToolContext) -> ToolOutput:
        running, parts = bridge.services._calls, bridge.api.session._parts
        # Calls from one program share the model's id.
        id = context.call_id + f"-{next(bridge.serials)}" * (context.call_id in running)
        running[id] = context
        try:
            asked = {"path": path, "name": name, "callId": id, "args": args}
            got = convert(await bridge.link.request("execute", True, **asked), _Returned)
        except ExtensionError as error:
            raise ToolError(f"{name} failed: {error}") from None
        finally:
            del running[id]
        details, final = got.details, got.terminate and not parts.needs_output
        if final:
            details = details or None
        elif got.shown is not None and isinstance(details, dict | None):
            details = {**(details or {}), _SHOWN: got.shown}
        images = tuple(block for block in got.content if isinstance(block, Image))
        return ToolOutput(
            text_of(got.content),
            images=images,
            details=details,
            is_error=got.is_error,
            _final=final,
        )

    return Tool(
        name,
        offered.description,
        offered.parameters,
        run,
        read_only=offered.read_only or name in _READERS,
        listed=offered.listed,
        effects=_EFFECTS.get(name),
    )


def shown(result: events.ToolContent) -> str | None:
    text = result.details.get(_SHOWN) if isinstance(result.details, dict) else None
    return text if isinstance(text, str) else None
