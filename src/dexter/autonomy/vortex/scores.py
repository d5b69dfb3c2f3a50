"""Reading a score from what an eval printed."""

import re

from msgspec import Struct

from dexter.autonomy.commands import Outcome
from dexter.autonomy.failure import Failure

LARGEST = 1e300
"""Beyond it, sums of scores would overflow."""
NUMBER = r"[-+]?(?:(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?"
_LINE_CHARS = 200
_SIGNALLED = 128
_SCORE = re.compile(
    r'(?:(?:\{ ?")?(?P<label>[^\W\d][\w @()/.-]{0,39}?)"? ?[:=] ?|(?P<word>score) )?'
    rf"(?P<number>{NUMBER}|[-+]?(?:nan|inf|infinity))"
    r" ?(?P<unit>%|/ ?[0-9]+|[mnuµ]?s|[kmg]?i?b|x|\w{1,8}/s)? ?\}?",
    re.IGNORECASE,
)
_CRASH = re.compile(r"(error|exception|exit|code|status)$")


class Scale(Struct, frozen=True, omit_defaults=True):
    """What stands around a number. Only scores on the same scale can be compared."""

    label: str = ""
    unit: str = ""

    def __str__(self) -> str:
        return f"{self.label}{': ' * bool(self.label)}N{self.unit}"


class Score(Struct, frozen=True):
    value: float
    scale: Scale

    @property
    def finite(self) -> bool:
        return abs(self.value) <= LARGEST


def last_line(output: str) -> str:
    return " ".join(output.rstrip().rpartition("\n")[2].replace("\ufeff", "").split())


def printed(outcome: Outcome) -> Score | None:
    """The whole last line must be a score, or `3 failed in 0.1s` would be one."""
    line = last_line(outcome.stdout).replace("\N{MINUS SIGN}", "-")
    if outcome.code is None or not 0 <= outcome.code < _SIGNALLED or len(line) > _LINE_CHARS:
        return None
    if not (found := _SCORE.fullmatch(line)):
        return None
    label = (found["label"] or found["word"] or "").lower()
    if outcome.code and _CRASH.search(label):  # as in `KeyError: 0`
        return None
    # Beyond ASCII, a case-blind pattern takes letters for "inf" that `float` does not.
    number = found["number"].replace(",", "") if found["number"].isascii() else "nan"
    return Score(float(number), Scale(label, (found["unit"] or "").replace(" ", "")))


def score_in(outcome: Outcome, scale: Scale | None, codes: tuple[int, ...]) -> Score | Failure:
    """On that scale, if there is one yet. `codes` are those with which an eval may fail and still
    have a score, since the baseline did."""
    score, failure = printed(outcome), outcome.failure("The eval")
    if failure and not (score and outcome.code in codes):
        return failure
    if not score:
        return Failure("The last line of the eval's stdout is no score", outcome.output)
    if not score.finite:
        return Failure("The eval printed NaN or infinity, which is no score", outcome.output)
    if scale and score.scale != scale:
        cause = f"The eval printed `{score.scale}`, where the baseline has `{scale}`"
        return Failure(cause, outcome.output)
    return score


def passed(outcome: Outcome) -> bool:
    """For an eval that gives only an exit code."""
    score = printed(outcome)
    return outcome.code == 0 and (not score or score.finite)
