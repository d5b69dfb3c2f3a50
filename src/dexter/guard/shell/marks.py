"""Words of a command. Marks in them stand for what is known only when it runs.

A mark is a lone surrogate, which no script, file name or variable can hold.
"""

import re
from typing import NamedTuple

UNKNOWN = "\ud800"
"""Any text."""
NAME = "\ud801"
"""Some part of a file's name, such as a number or a date."""
TREE = "\ud802"
"""After a folder: everything below it."""
DEEP = "\ud803"
"""Any number of folders."""
STAR, ONE, SET = "\ud804", "\ud805", "\ud806"
"""`*`, `?` and `[`, where they are not quoted."""

GLOB = str.maketrans("*?[", STAR + ONE + SET)
_PRINTED = str.maketrans(
    {UNKNOWN: "…", NAME: "…", TREE: "**", DEEP: "**", STAR: "*", ONE: "?", SET: "["}
)
marked = re.compile(f"[{UNKNOWN}-{SET}]").search


class Word(NamedTuple):
    text: str
    """What may be shown: values from the environment, and unknown ones, stay as written."""
    value: str

    @classmethod
    def of(cls, value: str) -> "Word":
        return cls(value, value)

    def after(self, length: int) -> "Word":
        """Without its first characters, such as an option's name."""
        same = self.text[:length] == self.value[:length]
        return Word(self.text[length:] if same else self.text, self.value[length:])


Output = list[Word] | None
"""The lines that a command prints, if they are known."""


def printed(text: str) -> str:
    return text if text.isascii() else text.translate(_PRINTED)


def joined(words: list[Word], between: str = " ") -> Word:
    return Word(between.join(w.text for w in words), between.join(w.value for w in words))
