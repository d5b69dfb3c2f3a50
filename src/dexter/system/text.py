"""Making outside text safe to store, to send and to show."""

import re
import unicodedata
from collections.abc import Iterable

from dexter.system.patterns import lazy

_SURROGATE = lazy("[\ud800-\udfff]")
_URL = r"""(?<=://)(?:[^/\s]*@)?([^\s?#]*)(?:[?#][^\s'"]*)?"""
_CONTROLS = lazy(
    r"\x1b\[[0-?]*+[ -/]*+[@-~]"  # CSI: colours and cursor moves
    r"|\x1b[\]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)?"  # OSC and other strings: titles, links
    r"|\x1b[ -/]*+[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)


def well_formed(text: str) -> str:
    """Join surrogate pairs and turn lone surrogates, which UTF-8 cannot hold, into U+FFFD."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def printable(text: str) -> str:
    """Remove escape sequences and every control character but tab and line feed."""
    return _CONTROLS.sub("", text)


def visible(text: str) -> str:
    """Spell out what a terminal would act on or hide, for text that the user is to approve."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def one_line(text: str, limit: int = 200) -> str:
    """A printable, single-line excerpt of at most `limit` characters."""
    line = " ".join(printable(well_formed(text[: limit * 8])).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def bare_urls(text: str) -> str:
    """Without the user, password and query of each URL in it, any of which may be a secret."""
    return re.sub(_URL, r"\1", text)


def listed(names: Iterable[str], most: int = 5) -> str:
    """The first few, in a line."""
    every = list(names)
    more = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(map(one_line, every[:most])) + more


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def wording(text: str) -> str:
    """The same for texts that differ only in their spacing, or in how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def backticks(text: str, at_least: int = 3) -> str:
    """A Markdown fence that nothing in the text can close."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
