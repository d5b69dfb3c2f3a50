"""Tool calls and results in a few words, by an extension's renderer if there is one."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from dexter.agent import events
from dexter.agent.calls import call_words, unwrapped
from dexter.runtime.extension_api import Renderer
from dexter.system import debuglog
from dexter.system.jsontext import JsonObject

T = TypeVar("T")


class ToolLines:
    def __init__(
        self,
        renderers: Mapping[str, Renderer],
        warn: Callable[[str], None],
        cwd: Path | None = None,
    ) -> None:
        """Paths inside `cwd` are given from there."""
        self._inside = f"{cwd}/" if cwd else ""
        self._renderers, self._warn = dict(renderers), warn

    def call(self, name: str, arguments: JsonObject) -> tuple[str, str]:
        """The name of the tool that does the work, and what it is asked."""
        name, arguments = unwrapped(name, arguments)
        renderer = self._renderers.get(name)
        if renderer and (text := self._render(name, renderer.call, arguments)) is not None:
            return name, text
        return call_words(name, arguments, self._inside)

    def result(self, name: str, result: events.ToolContent) -> str | None:
        """What the tool's renderer makes of its result, if it has one."""
        renderer = self._renderers.get(name)
        return self._render(name, renderer.result, result) if renderer else None

    def _render(self, name: str, render: Callable[[T], str | None] | None, value: T) -> str | None:
        try:
            text = render(value) if render else None
            return None if text is None else str(text)
        except Exception as error:
            owner = self._renderers.pop(name).owner
            self._warn(f"The extension {owner} failed to show {name}: {debuglog.record(error)}")
            return None
