"""Putting a command's arguments into a template, by pi's rules."""

import re

_PLAIN = re.compile(r"\S*")
_SPACE = re.compile(r"\s*")
_QUOTED = {quote: re.compile(rf"{quote}((?:\\{quote}|[^{quote}])*+){quote}") for quote in "\"'"}
_PLACE = re.compile(
    r"\$\{(?P<maybe>[0-9]{1,9}|ARGUMENTS|@):-(?P<default>[^}]{0,4096}+)\}"
    r"|\$\{@:(?P<start>[0-9]{1,9})(?::(?P<length>[0-9]{1,9}))?\}"
    r"|\$(?P<plain>ARGUMENTS|@|[0-9]{1,9})"
)


def filled(template: str, typed: str) -> str:
    """If the template has no place for what was typed, that follows it."""
    words = split(typed)

    def value(name: str) -> str:
        return "".join(words[int(name) - 1 : int(name)]) if name.isdigit() else " ".join(words)

    def fill(place: re.Match[str]) -> str:
        if place["start"]:
            rest = words[max(int(place["start"]) - 1, 0) :]
            return " ".join(rest[: int(place["length"] or len(rest))])
        return value(place["plain"] or place["maybe"]) or place["default"] or ""

    text, places = _PLACE.subn(fill, template)
    return text if places or not typed else f"{text}\n\n{typed}"


def split(typed: str) -> list[str]:
    """A quote counts only at the start of a word, and only if it is closed."""
    words, at, closable = [], 0, dict(_QUOTED)
    while (at := _end(_SPACE, typed, at)) < len(typed):
        quote, word = typed[at], ""
        if quote in closable and (quoted := closable[quote].match(typed, at)):
            word, at = quoted[1].replace(f"\\{quote}", quote), quoted.end()
        else:
            closable.pop(quote, None)  # no later one is closed either
        words.append(word + typed[at : (at := _end(_PLAIN, typed, at))])
    return words


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start
