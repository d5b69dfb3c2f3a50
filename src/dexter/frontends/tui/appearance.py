"""Which theme applies."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from dexter.frontends.tui.display import Display
from dexter.frontends.tui.theme import (
    ASK_BACKGROUND,
    AUTOMATIC,
    is_light,
    load_theme,
    shipped_theme,
)
from dexter.runtime.resources import package_paths
from dexter.runtime.settings import Settings
from dexter.system.errors import InputError

_ANSWER_SECONDS = 0.1


class Appearance:
    """Keeps the display's theme in step with the setting and the terminal."""

    def __init__(self, display: Display, warn: Callable[[str], None]) -> None:
        self._display, self._warn = display, warn
        self._setting = AUTOMATIC
        self.packaged: Sequence[Path] = ()
        """The themes of packages."""
        self._problem = ""
        self._light = bool(is_light(None))
        self._answered = asyncio.Event()
        self._asked_at = 0.0

    def follow(self, settings: Settings, project: Path | None) -> None:
        self.packaged = package_paths("themes", settings, project)
        self.choose(settings.theme)

    def choose(self, setting: str) -> None:
        """A theme that does not load gives way to ours, with one warning."""
        self._setting = setting
        try:
            theme, self._problem = load_theme(setting, self._light, self.packaged), ""
        except InputError as error:
            theme = shipped_theme(self._light)
            if str(error) != self._problem:
                self._problem = str(error)
                self._warn(self._problem)
        self._display.use(theme)

    def ask_terminal(self) -> None:
        self._asked_at = asyncio.get_running_loop().time()
        self._display.signal(ASK_BACKGROUND)

    def on_report(self, text: str) -> None:
        if (light := is_light(text)) is not None:
            self._answered.set()
            if light != self._light:
                self._light = light
                self.choose(self._setting)

    async def settled(self) -> None:
        """Printed rows keep their colours, so the first wait a moment for the terminal's answer.
        Typing does not wait."""
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._asked_at + _ANSWER_SECONDS):
                await self._answered.wait()
