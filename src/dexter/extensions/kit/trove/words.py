"""The words by which code is found, and the names by which it refers to other code."""

import re

WORD = re.compile(r"[^\W_]+")
IDENTIFIER = re.compile(r"[^\W\d]\w*")
_HUMP = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_UNSPACED_LETTER = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_CALLED = re.compile(r"(?<![\w.])[a-z]++(?=!?\()")


def spaced(text: str) -> str:
    """`readFile` is found by its parts and as it is typed, and Chinese or Japanese by letter."""
    if not text.isascii():
        text = _UNSPACED_LETTER.sub(r" \g<0> ", text)
    words = WORD.findall(text)
    mixed = (word for word in words if not word.islower() and not word.istitle())
    parts = (split for word in mixed if (split := _HUMP.sub(" ", word)) != word)
    return " ".join([*words, *parts])


def is_compound(name: str) -> bool:
    """It is made of several words, so prose would not have it by chance."""
    return "_" in name.strip("_") or bool(_HUMP.search(name))


def references(text: str) -> set[str]:
    """A plain lower-case word counts only where it is called, since most are variables or prose."""
    names = set(IDENTIFIER.findall(text))
    return {name for name in names if "_" in name or not name.islower()} | {*_CALLED.findall(text)}
