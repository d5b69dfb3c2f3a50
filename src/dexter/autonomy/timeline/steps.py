"""What one commit's message says, in plain words. Any loop's records are read, of any version."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Literal

import msgspec
from msgspec import Struct, structs

from dexter.autonomy import records
from dexter.system.errors import InputError
from dexter.system.git_command import Git
from dexter.system.text import one_line

Kind = Literal["stage", "phase", "fix", "failure", "record", "commit"]
_FORMAT = "--format=%H%n%P%n%ct%n%B"
_HEADING = re.compile(r"dex: (.+?)(?: \[cycle:(\d{1,9})\])?(?: \[feature:([^\]]*)\])?", re.I)
_CHECKPOINT = re.compile(r"^[\ufeff \t]*\[checkpoint:([\w-]+):(\d{1,9})\]\s*$", re.I | re.M)
_KINDS: dict[Kind, re.Pattern[str]] = {
    "phase": re.compile(r"phase \d+ done"),
    "fix": re.compile(r"fix applied"),
    "failure": re.compile(r".* (failed|set aside)"),
}
_DETAIL_CHARS = 600
_REMEMBERED_STEPS = 25_000
"""More than a timeline holds, since the page has it read again after each commit."""


class Step(Struct, frozen=True, kw_only=True):
    commit: str
    parents: tuple[str, ...]
    time: int
    """Seconds since 1970."""
    subject: str
    name: str
    """Such as "Cycle 2: Plan, search"."""
    kind: Kind = "commit"
    checkpoint: str | None = None
    """Such as `plan:2`."""
    stage: str | None = None
    cycle: int | None = None
    feature: str | None = None
    loop: str | None = None
    run: str | None = None
    reason: str | None = None
    main: str | None = None
    """The branch from which a run was started, in its first record."""


class _Said(Struct, frozen=True):
    """What any loop's event may hold."""

    reason: str | None = None
    main: str | None = None


async def read(git: Git, revisions: Sequence[str], *options: str) -> list[Step]:
    """As `git log` lists them. `revisions` are hashes, each with or without `^`."""
    if not revisions:
        return []
    words = ("log", "-z", "--no-show-signature", "--encoding=UTF-8", _FORMAT, *options, "--stdin")
    # Into a pipe git would write each commit by itself, and wake us as often.
    git = structs.replace(git, variables={**git.variables, "GIT_FLUSH": "0"})
    output = await git.run(*words, given="".join(f"{r}\n" for r in revisions).encode())
    return [_step(entry) for entry in output.decode(errors="replace").split("\0")[:-1]]


@lru_cache(_REMEMBERED_STEPS)
def _step(entry: str) -> Step:
    commit, parents, time, message = entry.split("\n", 3)
    subject = one_line(message.lstrip("\ufeff \r\n").partition("\n")[0])
    envelope, said = None, _Said()
    with suppress(InputError, ValueError, RecursionError):  # its heading is still worth showing
        if envelope := records.envelope_in(message, commit):
            said = msgspec.json.decode(envelope.event, type=_Said)
    heading, mark = _HEADING.fullmatch(subject), _CHECKPOINT.search(message)
    words, number, feature = heading.groups() if heading else (subject, None, None)
    stage, number = (mark[1].lower(), mark[2]) if mark else (None, number)
    if heading and not stage and (done := re.fullmatch(r"(\w+) completed", words.lower())):
        stage = done[1]
    cycle = int(number) if number else None
    kind: Kind = "commit"
    if stage:
        kind = "stage"
    elif heading or records.TRAILER in message:
        kind = next((k for k, form in _KINDS.items() if form.fullmatch(words.lower())), "record")
    return Step(
        commit=commit,
        parents=tuple(parents.split()),
        time=int(time or 0),
        subject=subject,
        name=_name(stage or words, cycle, feature) if stage or heading else subject,
        kind=kind,
        checkpoint=f"{stage}:{cycle}" if stage and cycle is not None else None,
        stage=stage,
        cycle=cycle,
        feature=feature,
        loop=envelope.loop if envelope else None,
        run=envelope.run if envelope else None,
        reason=one_line(said.reason or "", _DETAIL_CHARS) or None,
        main=said.main,
    )


def _name(words: str, cycle: int | None, feature: str | None) -> str:
    plain = words[:1].upper() + words[1:].replace("_", " ")
    return (f"Cycle {cycle}: " if cycle else "") + plain + (f", {feature}" if feature else "")
