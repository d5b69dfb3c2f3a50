"""`.dexter/vortex/log.jsonl`. Each line is committed with what it tells of, in the same commit, so
the log and git cannot disagree."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field

from dexter.autonomy.failure import Signature
from dexter.autonomy.terms import Terms
from dexter.autonomy.vortex.noise import DEFAULT_RUNS, LEAST_RUNS, Rule
from dexter.autonomy.vortex.scores import LARGEST, Scale
from dexter.system import jsontext
from dexter.system.clock import iso_now
from dexter.system.documents import refuse_later
from dexter.system.errors import InputError
from dexter.system.files import as_text
from dexter.system.git_command import Git
from dexter.system.paths import PROJECT_DIR

VERSION = 1
LOOP = "vortex"
LOG = f"{PROJECT_DIR}/{LOOP}/log.jsonl"
GOAL = f"{PROJECT_DIR}/{LOOP}/goal.md"
POSTMORTEMS = ("POSTMORTEM.md", f"{PROJECT_DIR}/{LOOP}/POSTMORTEM.md")
POSTMORTEM_TITLE = "# Postmortem of a vortex run"
DEFAULT_ITERATIONS = 10

Value = Annotated[float, Meta(ge=-LARGEST, le=LARGEST)]
Verdict = Literal["kept", "worse", "no gain", "no score", "rejected", "unchanged", "repeated"]
Ending = Literal["reached", "improved", "short"]


class Aim(Struct, frozen=True, kw_only=True, rename="camel"):
    """What the user has asked for."""

    goal: str
    """Its digest."""
    goal_file: str | None = None
    """Its file's name, unless it was an argument."""
    eval: str
    target: Value | None = None
    minimize: bool = False
    iterations: int = DEFAULT_ITERATIONS
    runs: Annotated[int, Meta(ge=LEAST_RUNS)] = DEFAULT_RUNS


class _Line(Struct, frozen=True, kw_only=True, rename="camel", tag=str.lower):
    version: Literal[1] = 1
    run: Annotated[str, Meta(pattern=r"^\w[\w-]{0,63}\Z")] = "unnamed"
    """It becomes the name of a folder."""
    time: str = field(default_factory=iso_now)


class Baseline(_Line, frozen=True, kw_only=True):
    """A run's first line, and another whenever the user has changed something."""

    aim: Aim
    terms: Terms
    folder: str = ""
    main: str | None = None
    pass_or_fail: bool = False
    scale: Scale | None = None
    codes: tuple[int, ...] = ()
    """Its exit codes other than 0, with which a change may still have a score."""
    scores: tuple[Value, ...] = ()
    output: Signature | None = None
    """Names the eval's output, which stays on the machine that ran it."""

    @property
    def rule(self) -> Rule:
        aim = self.aim
        return Rule(
            runs=aim.runs, minimize=aim.minimize, target=aim.target, pass_or_fail=self.pass_or_fail
        )


class Iteration(_Line, frozen=True, kw_only=True):
    iteration: int
    change: str
    """In the agent's words."""
    verdict: Verdict
    reason: str | None = None
    scores: tuple[Value, ...] = ()
    scale: Scale | None = None
    files: tuple[str, ...] = ()
    digest: str = ""
    """Of the change."""
    saved: str | None = None
    """The ref that holds it, if it was reverted."""
    restored: tuple[str, ...] = ()
    changed_tests: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    output: Signature | None = None


class Ended(_Line, frozen=True, kw_only=True):
    status: Ending
    reason: str
    postmortem: str | None = None


Line = Baseline | Iteration | Ended
_DECODER: msgspec.json.Decoder[Line] = msgspec.json.Decoder(Line)


async def committed(git: Git, commit: str, path: str) -> bytes:
    """Nothing if there is no such file."""
    ran = await git.attempt("cat-file", "blob", f"{commit}:{path}")
    return b"" if ran.code else ran.output


def latest_run(content: bytes) -> list[Line]:
    """Its lines, from its first baseline on."""
    lines: list[Line] = []
    for number, text in enumerate(as_text(content, LOG).split("\n"), 1):
        try:
            lines += [jsontext.decode(text, _DECODER)] if text.strip() else []
        except ValueError as error:
            refuse_later(text, f"Line {number} of {LOG}", VERSION)
            raise InputError(
                f"Line {number} of {LOG} cannot be read ({error}); correct or delete it and commit."
            ) from None
    own = [line for line in lines if line.run == lines[-1].run]
    return next((own[at:] for at, line in enumerate(own) if isinstance(line, Baseline)), [])


def extended(content: bytes, line: Line) -> bytes:
    ended = content + b"\n" * (bool(content) and not content.endswith(b"\n"))
    return ended + jsontext.encode(line) + b"\n"
