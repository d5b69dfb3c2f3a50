"""What bash does to a word once its quotes are read: braces, `~` and splitting."""

import os
import re
from itertools import pairwise

from dexter.guard.shell.marks import GLOB, NAME, Word
from dexter.guard.shell.scope import TOO_LONG, Scope, Unreadable

MAX_BRACES = 64
"""Pairs in one word."""
MAX_BRACE_WORDS = 1024
MAX_BRACE_CHARS = 1_000_000
MAX_RANGE = 32
"""A longer range, as in `{1..500}`, stands as one word."""
OPEN, COMMA, CLOSE, TILDE = "\ud810", "\ud811", "\ud812", "\ud813"
QUOTE = "\ud814"
"""Keeps an empty word."""
SPLIT = "\ud815"

UNQUOTED = GLOB | str.maketrans("{,}~", OPEN + COMMA + CLOSE + TILDE)
EXPANDED = GLOB | str.maketrans(" \t\n", SPLIT * 3)
_LITERAL = str.maketrans(OPEN + COMMA + CLOSE + TILDE + SPLIT, "{,}~ ", QUOTE)
_BRACE = re.compile(f"[{OPEN}-{CLOSE}]")
_RANGE = re.compile(r"(-?\d{1,9})\.\.(-?\d{1,9})|([a-zA-Z])\.\.([a-zA-Z])", re.ASCII)
_HOME = re.compile(rf"(\w+=)?{TILDE}([\w+-]*)(?=/|$)")


def fields(word: Word, scope: Scope) -> list[Word]:
    if word.value.isascii() and word.text.isascii():
        return [word] if word.value else []
    values = [part for v in _braces(word.value) for part in _home(v, scope).split(SPLIT) if part]
    texts = [part for text in _braces(word.text) for part in text.split(SPLIT) if part]
    if len(texts) != len(values):
        texts = [word.text] * len(values)
    pairs = zip(texts, values, strict=True)
    return [Word(text.translate(_LITERAL), value.translate(_LITERAL)) for text, value in pairs]


def whole(word: Word, scope: Scope) -> Word:
    """As in an assignment, where nothing is split."""
    return Word(word.text.translate(_LITERAL), _home(word.value, scope).translate(_LITERAL))


def _home(value: str, scope: Scope) -> str:
    if not (found := _HOME.match(value)):
        return value
    name = {"": "HOME", "+": "PWD", "-": "-"}.get(found[2])
    home = scope.value(name) if name else scope.machine.ask(os.path.expanduser, f"~{found[2]}")
    return (found[1] or "") + home + QUOTE + value[found.end() :]


def _braces(text: str) -> list[str]:
    if text.count(OPEN) > MAX_BRACES:
        raise Unreadable(TOO_LONG)
    done, waiting = [], [text]
    while waiting:
        text = waiting.pop()
        if group := _first_group(text):
            start, end, choices = group
            waiting += (text[:start] + choice + text[end:] for choice in reversed(choices))
        else:
            done.append(text)
        if len(done) + len(waiting) > MAX_BRACE_WORDS or len(text) * len(done) > MAX_BRACE_CHARS:
            raise Unreadable(TOO_LONG)
    return done


def _first_group(text: str) -> tuple[int, int, list[str]] | None:
    """The leftmost braces that expand, and what they hold."""
    best = None
    opened: list[list[int]] = []
    for found in _BRACE.finditer(text):
        if found[0] == OPEN:
            opened.append([found.start()])
        elif opened:
            opened[-1].append(found.start())
            if found[0] == CLOSE:
                cuts = opened.pop()
                if (len(cuts) > 2 or _RANGE.fullmatch(text, cuts[0] + 1, cuts[1])) and (
                    best is None or cuts[0] < best[0]
                ):
                    best = cuts
    if best is None:
        return None
    choices = [text[a + 1 : b] for a, b in pairwise(best)]
    return best[0], best[-1] + 1, choices if len(choices) > 1 else _range(choices[0])


def _range(text: str) -> list[str]:
    ends = text.split("..")
    letters = text[0].isalpha()
    first, last = (ord(end) if letters else int(end) for end in ends)
    if abs(last - first) > MAX_RANGE:
        return [NAME]
    width = max(map(len, ends)) if any(re.match(r"-?0\d", end) for end in ends) else 0
    step = 1 if last >= first else -1
    return [chr(n) if letters else f"{n:0{width}}" for n in range(first, last + step, step)]
