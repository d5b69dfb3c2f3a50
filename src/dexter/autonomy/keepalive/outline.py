"""Finding the checkboxes of a Markdown file, and the lines that belong to each."""

import re
from collections.abc import Iterator

from msgspec import Struct

from dexter.system.errors import InputError

MAX_ITEMS = 5000
MAX_DEPTH = 20
_LINE = re.compile(r"([^\r\n]*+)(?:\r\n|\r|\n|\Z)")
_SPACE = r"[^\S\r\n]"
_BULLET = (
    r"(?:[-*+\u2022\u2023\u2043\u25e6\u25aa\u25cf\u00b7\u2013\u2014]"
    r"|\(?\d{1,9}(?:\.\d{1,9}){0,5}[.)]?|\(?(?:[a-z]|[ivx]{2,6})[.)])"
)
BULLETS = rf"\s*+(?:{_BULLET}\s*+){{0,3}}"
_BOX = re.compile(rf"{BULLETS}\[({_SPACE}{{0,3}}+[x\u2713\u2714]?{_SPACE}{{0,3}})\](?![(:])", re.I)
_FENCE = re.compile(rf"{BULLETS}(`{{3,}}+(?!.*`)|~{{3,}}+)")
_CODE_OR_COMMENT = re.compile(r"`[^`]{0,2000}+`|(<!--.{0,2000}?-->)")
_ALWAYS_THE_ITEMS = re.compile(r"\s*+(check:|\(?blocked[-_ ]by:)", re.I)


class Line(Struct, frozen=True):
    number: int
    start: int
    """Its offset in the text."""
    text: str
    """With spaces in place of comments."""
    fenced: bool = False


class Box(Struct):
    line: Line
    inside: tuple[int, int]
    """The part of the line between the brackets."""
    parent: int | None
    """Its place among the boxes."""
    body: list[Line] = []


def boxes(text: str, name: str) -> list[Box]:
    """Raises `InputError`."""
    found: list[Box] = []
    above: list[tuple[int, int]] = []  # the indentation and place of each box that is still open
    blank = in_fence = False
    for line in _lines(text, name):
        if not (line.text.strip() or line.fenced):
            blank, in_fence = True, False
            continue
        expanded = line.text.expandtabs(4)
        indentation = len(expanded) - len(expanded.lstrip())
        joined = in_fence if line.fenced else not blank and _ALWAYS_THE_ITEMS.match(line.text)
        while above and above[-1][0] >= indentation and not (line.fenced and joined):
            if joined and above[-1][0] == indentation == above[0][0]:
                break  # Markdown, too, takes it for the item's next line
            above.pop()
        blank, in_fence = False, line.fenced
        if not line.fenced and (box := _BOX.match(line.text)):
            found.append(Box(line, box.span(1), above[-1][1] if above else None))
            above.append((indentation, len(found) - 1))
            if len(found) > MAX_ITEMS or len(above) > MAX_DEPTH:
                raise InputError(
                    f"{name}, line {line.number}: a roadmap holds up to {MAX_ITEMS:,} items in "
                    f"{MAX_DEPTH} levels; move some elsewhere."
                )
        elif above:
            found[above[-1][1]].body.append(line)
    return found


def _lines(text: str, name: str) -> Iterator[Line]:
    fence, comment, opened = "", False, 0
    for number, match in enumerate(_LINE.finditer(text, int(text.startswith("\ufeff"))), 1):
        line, start = match[1], match.start()
        if fence:
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = ""
            yield Line(number, start, line, fenced=True)
        elif not comment and (opening := _FENCE.match(line)):
            fence, opened = opening[1], number
            yield Line(number, start, line, fenced=True)
        elif comment or line.lstrip().startswith("<!--"):
            opened, comment = opened if comment else number, "-->" not in line
            rest = line.partition("-->")[2]
            yield Line(number, start + len(line) - len(rest), _uncommented(rest))
        else:
            yield Line(number, start, _uncommented(line))
    if fence or comment:
        what = "code fence" if fence else "comment"
        raise InputError(f"{name}, line {opened}: this {what} is never closed; close it.")


def _uncommented(line: str) -> str:
    if "-->" not in line:
        return line
    return _CODE_OR_COMMENT.sub(lambda found: " " * len(found[0]) if found[1] else found[0], line)
