"""The operators of `${name…}`."""

import fnmatch
import re

from dexter.guard.shell.marks import NAME, UNKNOWN, Word, marked, printed

MAX_TRIMMED_CHARS = 1024
MAX_TRIM_WILDCARDS = 2


def apply(operator: str, elements: list[Word] | None, operand: Word) -> list[str]:
    """The values of a variable after an operator such as `:-` or `%`."""
    values = [element.value for element in elements or ()]
    is_set = any(values) if operator.startswith(":") else elements is not None
    match operator.removeprefix(":"):
        case "-" | "=":
            return values if is_set else [operand.value]
        case "+":
            return [operand.value if is_set else ""]
        case "?" if is_set:
            return values
        case "#" | "##" | "%" | "%%" if is_set:
            return [_trim(operator, value, printed(operand.value)) for value in values]
        case "/" | "//" if is_set:
            return [_replace(operator, value, operand.value) for value in values]
    return [UNKNOWN]


def _trim(operator: str, value: str, pattern: str) -> str:
    if operator == "##" and pattern == "*/" and marked(value.rpartition("/")[2]):
        return NAME
    hard = len(value) > MAX_TRIMMED_CHARS or pattern.count("*") > MAX_TRIM_WILDCARDS
    if hard or UNKNOWN in value or "…" in pattern:
        return UNKNOWN
    matches = re.compile(fnmatch.translate(pattern)).match
    sizes = range(len(value) + 1)
    for size in reversed(sizes) if len(operator) == 2 else sizes:
        cut = size if operator[0] == "#" else len(value) - size
        head, tail = value[:cut], value[cut:]
        if matches(head if operator[0] == "#" else tail):
            return tail if operator[0] == "#" else head
    return value


def _replace(operator: str, value: str, operand: str) -> str:
    old, _, new = operand.partition("/")
    if marked(old) or old[:1] in "#%" or "&" in new or len(value + new) > MAX_TRIMMED_CHARS:
        return UNKNOWN
    return value.replace(old, new, -1 if operator == "//" else 1)
