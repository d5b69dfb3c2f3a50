"""Tool calls and results in a few words, by an extension's renderer if there is one."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from dexter.agent import events
from dexter.ai.messages import text_of
from dexter.runtime.extension_api import Renderer
from dexter.system import debuglog, jsontext
from dexter.system.jsontext import JsonObject

T = TypeVar("T")
_TELLING_ARGUMENTS = ("command", "pattern", "query", "path", "id")


class ToolLines:
    def __init__(self, renderers: Mapping[str, Renderer], warn: Callable[[str], None]) -> None:
        self._renderers, self._warn = dict(renderers), warn

    def call(self, name: str, arguments: JsonObject) -> tuple[str, str]:
        """The name of the tool that does the work, and what it is asked."""
        if name == "use_tool" and isinstance(inner := arguments.get("arguments", {}), dict):
            name, arguments = str(arguments.get("name")), inner
        renderer = self._renderers.get(name)
        if renderer and (text := self._render(name, renderer.call, arguments)) is not None:
            return name, text
        telling = (str(arguments[key]) for key in _TELLING_ARGUMENTS if key in arguments)
        return name, next(telling, jsontext.dumps(arguments) if arguments else "")

    def result(self, name: str, result: events.ToolContent) -> str | None:
        """What the tool's renderer makes of its result, if it has one."""
        renderer = self._renderers.get(name)
        return self._render(name, renderer.result, result) if renderer else None

    def _render(self, name: str, render: Callable[[T], str] | None, value: T) -> str | None:
        try:
            return str(render(value)) if render else None
        except Exception as error:
            owner = self._renderers.pop(name).owner
            self._warn(f"The extension {owner} failed to show {name}: {debuglog.record(error)}")
            return None


def last_line(result: events.ToolContent) -> str:
    return text_of(result.content).rstrip().rpartition("\n")[2]
