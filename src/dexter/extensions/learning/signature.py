"""What makes one failure the same as another, whenever and wherever it happens."""

import hashlib
import re
import tempfile
from pathlib import Path

from msgspec import Struct

from dexter.system.text import one_line, printable, well_formed

MAX_ERROR_CHARS = 160
_MAX_LINE_CHARS = 1000
_END_CHARS = 20_000
"""Only so much of each end of an output is looked at."""
_OURS = re.compile(r"\[(?:exit code|stopped:|killed by|Output|.*\bspill/).*\]")
# The first of these to match any line picks the line that tells most.
_TELLING = tuple(
    re.compile(pattern)
    for pattern in (
        r"^E {2,}\S",
        r"^\s*(?!raise\b)(?:[\w.]*\w(?:Error|Exception)(?: \[\w+\])?(?::|$)|panic:)",
        r"(?i)\b(?:error|fatal)(?:\[\w+\]| \w+\d)?: \S|panicked at|undefined\b|^\S+:\d+:\d+: \S",
        r"^\s*expect\(.*\)\.\w+|^\s*\S+_test\.go:\d+: ",
        r"(?i)not found|no such file|denied|refused|no module named|cannot|could not|can't|unable",
        r"(?i)\b(?:error|err!|fail|failed|failure|not ok|missing|invalid|timed out)\b",
    )
)
_ASSERTION = re.compile(r"(?i)assert|expect|panicked")
_FAILED_TEST = re.compile(r"^\s*(?:FAILED|FAIL:|--- FAIL:|not ok \d+ -|●|✕) +(.+?)(?: - | \(|$)")
_PATH_REST = r"(?:/[^\s'\"`:,;()\[\]]*)?(?![\w.-])"
_VOLATILE = tuple(
    (re.compile(pattern), instead)
    for pattern, instead in (
        (r"\d{4}[-/]\d\d[-/]\d\d(?:[T _]\d\d[:_]\d\d[:_\d.,]*\d(?:Z| ?[+-]\d\d:?\d\d)?)?", "TIME"),
        (r"(?:\b[A-Z][a-z]{2},? +){1,2}\d\d? (?:[A-Z][a-z]{2} \d{4} )?(?=\d\d:\d\d:)", ""),
        (r"(?<![\w:.])\d\d?:\d\d:\d\d(?:[.,]\d+)?|\b1\d{9}(?:\d{3}|\.\d+)?\b", "TIME"),
        (r"(?<![\w.])(?:\d+(?:\.\d+)? ?(?:[mµμun]?s|m|h|secs?|(?:milli)?seconds?|min))+\b", "TIME"),
        (r"(?i)\b(lines?|col|column|char|position|offset|pid|process)[ :=]+\d+(?:-\d+)?", r"\1 N"),
        (r"(?<=[A-Za-z>\])])(?::\d+)+\b|(?<=\w)\(\d+, ?\d+\)|^ *\d+:\d+(?= )", ""),
        (r"\b0x[0-9a-fA-F]{6,}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "ID"),
    )
)


class Symptom(Struct, frozen=True):
    signature: str
    error: str
    """The line that tells most, without what changes from run to run."""


def symptom(command: str, output: str, root: Path) -> Symptom:
    """An error that names its cause is the same under any command. `root` is the checkout."""
    lines = _lines(output)
    telling = next((line for kind in _TELLING for line in lines if kind.search(line)), "")
    if _ASSERTION.search(telling):  # alike in any test
        failed = sorted(found[1] for line in lines if (found := _FAILED_TEST.match(line)))
        telling = ": ".join([*failed[:1], telling.removeprefix("E ")])
    error = _steady((telling or "".join(lines[-1:])).removeprefix("E "), root)
    identity = error if telling else f"{_steady(command[:_MAX_LINE_CHARS], root)}\n{error}"
    signature = hashlib.sha256(well_formed(identity).encode()).hexdigest()[:12]
    return Symptom(signature, one_line(error, MAX_ERROR_CHARS) or "(no output)")


def ends(output: str) -> str:
    whole = len(output) <= 2 * _END_CHARS
    return printable(output if whole else f"{output[:_END_CHARS]}\n{output[-_END_CHARS:]}")


def _lines(output: str) -> list[str]:
    lines = (line[:_MAX_LINE_CHARS] for line in ends(output).splitlines())
    return [line for line in lines if line.strip() and not _OURS.fullmatch(line)]


def _steady(line: str, root: Path) -> str:
    line = line.replace(f"{root}/", "") if root.name else line
    folders = f"{re.escape(tempfile.gettempdir())}|/tmp|/var/tmp|/var/folders|/dev/shm"
    line = re.sub(rf"(?<![\w.-])(?:/private)?(?:{folders}){_PATH_REST}", "TMP", line)
    for volatile, instead in _VOLATILE:
        line = volatile.sub(instead, line)
    return " ".join(line.split())
