"""A command's run, as far as its text and its output show: what ran, and whether that failed."""

import re

from msgspec import Struct

from dexter.extensions.learning.signature import ends

MAX_COMMAND_CHARS = 20_000
"""Of a longer one, only the start is looked at."""
_QUOTED = r"""'[^']*+'|"(?:\\.|[^"\\])*+"|\\."""
_HEREDOC = r"""<<-? ?['"]?(\w++).*?(?:\n\t*\1$|\Z)"""
_STATEMENT = re.compile(rf"(?:{_QUOTED}|{_HEREDOC}|(?<!&)&(?!&)|[^;\n&])++", re.S | re.M)
_BLANKS = re.compile(rf"({_QUOTED})|[ \t]+")
_PAGED = re.compile(r"(?<!\|)\|&? ?(?:tail|head|tee|cat|less|more)\b[^|]*+$")
_KEPT_ASIDE = re.compile(r" (?:2>&1|[2&]?>>? ?(?:/dev/null|/tmp/\S+\.(?:out|txt)|\S+\.log))(?!\S)")
_ENDED_BADLY = re.compile(r"^\[(?:exit code [1-9]|stopped: timed out|killed by signal)", re.M)
_READS_AS_FAILED = re.compile(
    r"\b[1-9]\d* (?:failed|failing|errors?)\b|^(?:FAIL(?:ED)?\b|Traceback |npm (?:ERR!|error))"
    r"|(?:^|: )(?:error|fatal)(?:\[\w+\]| \w+\d)?: |^\w+Error: |\*\*\* \[|command not found",
    re.M,
)
_NO_TESTS = re.compile(r"(?i)no tests (?:ran|found|to run)|\bRan 0 tests|\b0 passing")
_COUNT = re.compile(r"\b(\d+) (passed|passing|failed|failing|skipped|ignored|pending|x\w+ed|dese)")
_RAN = re.compile(r"^Ran (\d+) test", re.M)
_SKIPPED = re.compile(r"\b(?:skipped|expected failures)=(\d+)|^ *--- SKIP", re.M)


class Tally(Struct, frozen=True):
    """What a test runner says of its tests."""

    run: int
    skipped: int


class Run(Struct, frozen=True):
    statements: tuple[str, ...]
    output: str
    passed: bool
    failed: bool
    """A call that was refused has neither passed nor failed."""
    chained: bool
    """Only `&&` joins its statements."""

    @property
    def command(self) -> str:
        return " && ".join(self.statements)

    @property
    def tally(self) -> Tally | None:
        counts = [(int(n[:9]), word[:4]) for n, word in _COUNT.findall(self.output)]
        ran = [int(n[:9]) for n in _RAN.findall(self.output)]
        if not counts and not ran:
            return None
        aside = sum(int(n[:9] or 1) for n in _SKIPPED.findall(self.output))
        run = sum(n for n, word in counts if word in ("pass", "fail"))
        return Tally(run + sum(ran), aside + sum(n for n, _ in counts) - run)

    @property
    def ran_no_test(self) -> bool:
        return bool(_NO_TESTS.search(self.output))


def statements_of(command: str) -> tuple[str, ...]:
    """Without differences of spacing, and without what only shortens or diverts the output."""
    *first, last = _split(command)
    return tuple(_KEPT_ASIDE.sub("", part).strip() for part in (*first, _PAGED.sub("", last)))


def read_run(command: str, output: str, is_error: bool) -> Run:
    output = ends(output)
    failed = is_error and bool(_ENDED_BADLY.search(output))
    if not is_error and _PAGED.search(_split(command)[-1]):  # the exit code is that of `tail`
        failed = bool(_READS_AS_FAILED.search(output))
    chained = not re.search(r"[;\n|]", command.strip())
    return Run(statements_of(command), output, not (failed or is_error), failed, chained)


def _split(command: str) -> list[str]:
    found = (part[0].strip() for part in _STATEMENT.finditer(command[:MAX_COMMAND_CHARS]))
    return [_BLANKS.sub(lambda kept: kept[1] or " ", part) for part in found if part] or [""]
