"""From the terminal's bytes to keys, wherever the bytes were cut."""

import codecs
import re

from msgspec import Struct

MAX_PASTE_CHARS = 16 * 1024 * 1024
_MAX_SEQUENCE_CHARS = 256
_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_TOKEN = re.compile(
    r"(?P<text>[^\x00-\x1f\x7f-\x9f]+)"
    r"|\x1b\](?P<report>[^\x07\x1b]*)(?:\x07|\x1b\\)"
    r"|(?P<meta>\x1b)?\x1b(?:\[(?P<numbers>[0-?]*)[ -/]*(?P<final>[@-~])|O(?P<ss3>[A-Z]))"
    r"|(?P<partial>\x1b{1,2}(?:\[[0-?]*[ -/]*|O|\][^\x07\x1b]*\x1b?)?\Z)"
    r"|\x1b(?P<alt>[^\x1b])"
    r"|(?P<control>.)",
    re.DOTALL,
)
MODIFIERS = ("shift", "alt", "ctrl", "super")
"""In the order of their bits. Higher bits are Caps Lock and Num Lock."""
_SHIFT, _ALT, _CTRL = 1, 2, 4
_RELEASE = "3"
_BY_FINAL = {"A": "up", "B": "down", "C": "right", "D": "left", "H": "home", "F": "end"}
_BY_FINAL |= {"P": "f1", "Q": "f2", "R": "f3", "S": "f4", "M": "enter", "E": "clear"}
_BY_NUMBER = {1: "home", 2: "insert", 3: "delete", 4: "end", 5: "pageup", 6: "pagedown"}
_BY_NUMBER |= {7: "home", 8: "end"}
_BY_NUMBER |= {
    n: f"f{f}" for f, n in enumerate((11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24), 1)
}
_BY_CODE = {8: "backspace", 9: "tab", 13: "enter", 27: "escape", 32: "space", 127: "backspace"}
_KEYPAD_FIRST = 57399
_KEYPAD = [*"0123456789./*-+", "enter", "=", ",", "left", "right", "up", "down"]
_KEYPAD += ["pageup", "pagedown", "home", "end", "insert", "delete"]
_BY_CODE |= dict(enumerate(_KEYPAD, _KEYPAD_FIRST))
_PRIVATE_CODES = range(0xD800, 0xF900)
_CONTROLS = {"\0": "space", "\x1c": "\\", "\x1d": "]", "\x1e": "^", "\x1f": "-"}
LINE_END = "line end"
"""Enter on a terminal that reads whole lines. No key binding changes what it means."""
NAMED_KEYS = {*_BY_FINAL.values(), *_BY_NUMBER.values(), *_BY_CODE.values()}


class Key(Struct, frozen=True):
    name: str
    """Such as `enter` or `shift+ctrl+p`, with modifiers in the order of `MODIFIERS`."""


class Typed(Struct, frozen=True):
    text: str


class Paste(Struct, frozen=True):
    text: str
    too_large: bool = False


class Report(Struct, frozen=True):
    """The terminal's answer to a question, such as its background colour."""

    text: str


Input = Key | Typed | Paste | Report


class KeyParser:
    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._rest = ""
        self._paste: list[str] | None = None
        self._paste_chars = 0

    @property
    def pasting(self) -> bool:
        return self._paste is not None

    @property
    def waiting(self) -> bool:
        """Whether input has stopped in the middle of something. If no more comes, `flush`."""
        return bool(self._rest) or self.pasting

    @property
    def only_escape(self) -> bool:
        return not self.pasting and not self._rest.strip("\x1b")

    def feed(self, data: bytes) -> list[Input]:
        text, self._rest = self._rest + self._decoder.decode(data), ""
        found: list[Input] = []
        at = 0
        while at < len(text):
            if self.pasting:
                at = self._take_paste(text, at, found)
                continue
            token = _TOKEN.match(text, at)
            assert token
            at = token.end()
            if token[0].endswith(_PASTE_START):
                found += [Key("escape")] * bool(token["meta"])
                self._paste, self._paste_chars = [], 0
            elif token["partial"]:
                self._rest = token[0] if len(token[0]) < _MAX_SEQUENCE_CHARS else ""
            elif meaning := _meaning(token):
                found.append(meaning)
        return found

    def flush(self) -> list[Input]:
        """A lone ESC is the Escape key, and a paste whose end was lost is over."""
        rest, self._rest = self._rest, ""
        if self._paste is not None:
            self._paste.append(rest)
            return [self._end_paste()]
        if not rest.strip("\x1b"):
            return [Key("escape")] * len(rest)
        return [_character(rest[1], _ALT)] if len(rest) == 2 else []

    def _take_paste(self, text: str, at: int, found: list[Input]) -> int:
        assert self._paste is not None
        end = stop = text.find(_PASTE_END, at)
        if end < 0:
            cut = text.rfind("\x1b", at)
            stop = cut if cut >= 0 and _PASTE_END.startswith(text[cut:]) else len(text)
            self._rest = text[stop:]
        self._paste_chars += stop - at
        if self._paste_chars <= MAX_PASTE_CHARS:
            self._paste.append(text[at:stop])
        if end < 0:
            return len(text)
        found.append(self._end_paste())
        return end + len(_PASTE_END)

    def _end_paste(self) -> Paste:
        text, self._paste = "".join(self._paste or ()), None
        if self._paste_chars > MAX_PASTE_CHARS:
            return Paste("", too_large=True)
        return Paste(text.replace("\r\n", "\n").replace("\r", "\n"))


def key_name(base: str, modifiers: int) -> str:
    return "+".join([*(name for bit, name in enumerate(MODIFIERS) if modifiers >> bit & 1), base])


def _meaning(token: re.Match[str]) -> Input | None:
    if token["text"]:
        return Typed(token["text"])
    if token["report"] is not None:
        return Report(token["report"])
    if final := token["final"] or token["ss3"]:
        return _sequence(token["numbers"] or "", final, _ALT if token["meta"] else 0)
    return _character(token["alt"], _ALT) if token["alt"] else _character(token["control"], 0)


def _character(character: str, modifiers: int) -> Key:
    if ord(character) in _BY_CODE:
        return Key(key_name(_BY_CODE[ord(character)], modifiers))
    if character < " ":
        base = _CONTROLS.get(character) or chr(ord(character) + ord("a") - 1)
        return Key(key_name(base, modifiers | _CTRL))
    return Key(key_name(character.lower(), modifiers | _SHIFT * character.isupper()))


def _sequence(numbers: str, final: str, modifiers: int) -> Input | None:
    if not re.fullmatch(r"(?:\d{0,7}[;:])*\d{0,7}", numbers):
        return None
    fields = [field.split(":") for field in f"{numbers};;".split(";")]
    number, held, code = (int(field[0] or 1) for field in fields[:3])
    modifiers |= max(0, held - 1) & 15
    if fields[1][1:2] == [_RELEASE]:
        return None
    if final == "Z":
        return Key(key_name("tab", modifiers | _SHIFT))
    if final == "u" and modifiers & _CTRL and number > ord("~"):
        number = int("".join(fields[0][2:3]) or number)  # the same key in the Latin layout
    if final == "u" or (final, number) == ("~", 27):
        return _coded(number if final == "u" else code, modifiers)
    base = _BY_NUMBER.get(number) if final == "~" else _BY_FINAL.get(final)
    return Key(key_name(base, modifiers)) if base else None


def _coded(code: int, modifiers: int) -> Input | None:
    """A key by its Unicode number, as kitty's protocol and xterm's modifyOtherKeys send it."""
    printable = ord(" ") <= code <= 0x10FFFF and code not in _PRIVATE_CODES
    base = _BY_CODE.get(code) or (chr(code) if printable else None)
    if base is None:
        return None
    if modifiers in (0, _SHIFT) and (len(base) == 1 or base == "space"):
        return Typed(" " if base == "space" else base.upper() if modifiers else base)
    return Key(key_name(base.lower(), modifiers | _SHIFT * base.isupper()))
