"""Themes, in pi's format, and turning styled lines into escape codes."""

import itertools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from dexter.frontends.tui.colours import Colour, parse_colour, sgr
from dexter.frontends.tui.lines import Line
from dexter.system.documents import read_document
from dexter.system.errors import InputError
from dexter.system.paths import Place

AUTOMATIC = "light/dark"
ASK_BACKGROUND = "\x1b]11;?\x1b\\"
_SHIPPED = Path(__file__).with_name("themes")
_ATTRIBUTES = {"bold": "1", "italic": "3", "underline": "4", "reverse": "7", "strike": "9"}
_BACKGROUND = re.compile(r"11;rgba?:([0-9a-f]{2})\w*/([0-9a-f]{2})\w*/([0-9a-f]{2})", re.IGNORECASE)


class _ThemeFile(Struct):
    colors: dict[str, str | int] = {}
    vars: dict[str, str | int] = {}


class Theme:
    """A role that the theme lacks has the terminal's own colour."""

    def __init__(self, colours: Mapping[str, Colour]) -> None:
        self.colours = colours
        self._coloured = not os.environ.get("NO_COLOR")
        self._true_colour = os.environ.get("COLORTERM") in ("truecolor", "24bit")
        self._codes: dict[str, str] = {}

    def paint(self, row: Line) -> str:
        """The row's characters and colours. It erases the rest of the row first, since erasing
        after a full row would take its last character."""
        pieces = [self._code(row.fill), "\x1b[K"]
        for style, spans in itertools.groupby(row.spans, lambda span: span[1]):
            pieces += [self._code(f"{row.fill} {style}"), *(text for text, _ in spans)]
        return "".join([*pieces, "\x1b[m"])

    def _code(self, style: str) -> str:
        if style not in self._codes:
            parts = filter(None, map(self._parameter, style.split()))
            self._codes[style] = f"\x1b[{';'.join(['0', *parts])}m"
        return self._codes[style]

    def _parameter(self, name: str) -> str:
        if name in _ATTRIBUTES or not self._coloured:
            return _ATTRIBUTES.get(name, "")
        return sgr(self.colours.get(name), name.endswith("Bg"), self._true_colour)


def theme_files(packaged: Sequence[Path] = ()) -> dict[str, Path]:
    """By name. The user's replace those of packages, and those replace the ones that ship."""
    files = [*sorted(_SHIPPED.glob("*")), *packaged[::-1], *sorted(Place.THEMES.path.glob("*"))]
    return {path.stem.lower(): path for path in files if path.suffix.lower() == ".json"}


def load_theme(setting: str, light: bool, packaged: Sequence[Path] = ()) -> Theme:
    """`setting` is a name, a file, or `LIGHT/DARK` to follow the terminal's background."""
    if setting.lower().endswith(".json"):
        if not (path := Place.THEMES.path / os.path.expanduser(setting)).is_file():
            raise InputError(f"There is no theme file {path}; correct the theme setting.")
        return _read(path)
    pair = (AUTOMATIC if setting == "system" else setting).lower().split("/")
    name, files = pair[0 if light else -1].strip(), theme_files(packaged)
    if name not in files:
        raise InputError(f"There is no theme {name!r}; choose one of {', '.join(files)}.")
    return _read(files[name])


def shipped_theme(light: bool) -> Theme:
    return _read(_SHIPPED / ("light.json" if light else "dark.json"))


def is_light(report: str | None) -> bool | None:
    """Whether the background is light, by the terminal's answer or else by its environment."""
    if report is None:
        return os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    if not (found := _BACKGROUND.match(report)):
        return None
    red, green, blue = (int(channel, 16) for channel in found.groups())
    return 0.299 * red + 0.587 * green + 0.114 * blue > 127


def _read(path: Path) -> Theme:
    written = read_document(path, _ThemeFile)
    if not written.colors:
        raise InputError(f"{path} has no colours; add them under `colors`.")
    colours = {}
    for role, value in written.colors.items():
        seen = set()
        while isinstance(value, str) and value in written.vars and value not in seen:
            seen.add(value)
            value = written.vars[value]
        try:
            colours[role] = parse_colour(value)
        except ValueError as error:
            raise InputError(f"{path} has a wrong {role} ({error}); correct it.") from error
    colours.setdefault("thinkingMax", colours.get("thinkingXhigh"))
    return Theme(colours)
